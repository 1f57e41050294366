package fakeslack

import (
	"cmp"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Slack's limits, in characters. It publishes none for all blocks together or
// for one run of rich text, so those two borrow its limits for Markdown and for a section.
const (
	mostBlocks    = 50
	longestBlocks = 12_000
	longestText   = 3000
	longestHeader = 150
	longestField  = 2000
	longestValue  = 2000
	longestLabel  = 75
	longestID     = 255
)

// node is a block, an element or a text object.
type node struct {
	Type     string          `json:"type"`
	Text     json.RawMessage `json:"text"`
	Verbatim bool            `json:"verbatim"`
	Elements []node          `json:"elements"`
	Fields   []node          `json:"fields"`
	BlockID  string          `json:"block_id"`
	ActionID string          `json:"action_id"`
	Value    string          `json:"value"`
	URL      string          `json:"url"`
	User     string          `json:"user_id"`
	Group    string          `json:"usergroup_id"`
	Range    string          `json:"range"`
	Format   string          `json:"format"`
	Fallback string          `json:"fallback"`
}

// reading is what Slack makes of a message.
type reading struct {
	Content
	shown    strings.Builder
	mentions []string
	problems []string
}

func readMessage(c *call) (*reading, *answer) {
	r := &reading{Content: Content{Text: c.Text, Blocks: string(c.Blocks), At: c.received}}
	var blocks []node
	switch {
	case len(c.Blocks) == 0 && c.Text == "" && len(c.Attachments) == 0:
		return nil, &answer{Error: "no_text"}
	case len(c.Blocks) > 0 && json.Unmarshal(c.Blocks, &blocks) != nil:
		return nil, &answer{Error: "invalid_blocks_format"}
	case utf8.RuneCount(c.Blocks) > longestBlocks:
		return nil, &answer{Error: "msg_blocks_too_long"}
	}
	r.mrkdwn(c.Text, false)
	if len(blocks) > 0 {
		r.shown.Reset() // the text is then only for notifications
	}
	r.require(len(blocks) <= mostBlocks, "no more than %d blocks allowed", mostBlocks)
	for _, block := range blocks {
		r.block(block)
		r.shown.WriteString("\n")
	}
	if len(r.problems) > 0 {
		return nil, &answer{Error: "invalid_blocks", Metadata: &complaints{r.problems}}
	}
	slices.Sort(r.mentions)
	r.mentions, r.Shown = slices.Compact(r.mentions), strings.TrimSpace(r.shown.String())
	return r, nil
}

func (r *reading) require(ok bool, format string, args ...any) {
	if !ok {
		r.problems = append(r.problems, "[ERROR] "+fmt.Sprintf(format, args...))
	}
}

func (r *reading) bounded(what, text string, most int) string {
	r.require(text != "" && utf8.RuneCountInString(text) <= most, "%s must have 1 to %d characters", what, most)
	return text
}

func (r *reading) block(b node) {
	r.require(len(b.BlockID) <= longestID, "block_id is too long")
	switch b.Type {
	case "divider":
	case "header":
		r.textObject(decode[node](b.Text), longestHeader)
	case "section":
		r.require(len(b.Fields) <= 10, "no more than 10 fields allowed")
		if len(b.Text) > 0 || len(b.Fields) == 0 {
			r.textObject(decode[node](b.Text), longestText)
		}
		for _, field := range b.Fields {
			r.textObject(field, longestField)
		}
	case "context":
		r.require(len(b.Elements) > 0 && len(b.Elements) <= 10, "context takes 1 to 10 elements")
		for _, element := range b.Elements {
			r.textObject(element, longestText)
		}
	case "actions":
		r.require(len(b.Elements) > 0 && len(b.Elements) <= 25, "actions takes 1 to 25 elements")
		for _, element := range b.Elements {
			r.button(element)
		}
	case "rich_text":
		for i, part := range b.Elements {
			r.require(slices.Contains([]string{"rich_text_section", "rich_text_preformatted", "rich_text_quote"}, part.Type) &&
				len(part.Elements) > 0, "invalid rich text part %q", part.Type)
			if i > 0 {
				r.shown.WriteString("\n")
			}
			for _, element := range part.Elements {
				r.richText(element)
			}
		}
	default:
		r.require(false, "unsupported block type %q", b.Type)
	}
}

func (r *reading) button(b node) {
	button := Button{
		Label:    r.bounded("a button's text", decode[string](decode[node](b.Text).Text), longestLabel),
		ActionID: r.bounded("action_id", b.ActionID, longestID), Value: r.bounded("value", b.Value, longestValue),
	}
	r.require(b.Type == "button", "unsupported element type %q", b.Type)
	r.require(!slices.ContainsFunc(r.Buttons, func(other Button) bool { return other.ActionID == b.ActionID }), "action_id %q exists already", b.ActionID)
	r.Buttons = append(r.Buttons, button)
	r.shown.WriteString("[" + button.Label + "] ")
}

func (r *reading) richText(e node) {
	switch text := decode[string](e.Text); e.Type {
	case "text":
		// Slack does not promise that this is inert, so assume the worst.
		r.findMentions(text, true)
		r.shown.WriteString(r.bounded("text", text, longestText))
	case "link":
		address, err := url.Parse(r.bounded("url", e.URL, longestText))
		r.require(err == nil && address.Scheme != "" && !strings.Contains(e.URL, " "), "invalid url")
		r.Links = append(r.Links, e.URL)
		r.shown.WriteString(cmp.Or(text, e.URL))
	case "date":
		r.bounded("format", e.Format, longestText)
		r.shown.WriteString(e.Fallback)
	case "user", "usergroup", "broadcast":
		id := r.bounded(e.Type, cmp.Or(e.User, e.Group, e.Range), longestID)
		r.mentions = append(r.mentions, id)
		r.shown.WriteString("@" + id)
	default:
		r.require(false, "unsupported rich text element %q", e.Type)
	}
}

func (r *reading) textObject(object node, most int) {
	text := r.bounded("text", decode[string](object.Text), most)
	r.require(object.Type == "mrkdwn" || object.Type == "plain_text", "invalid text type %q", object.Type)
	if object.Type == "mrkdwn" {
		r.mrkdwn(text, object.Verbatim)
	} else {
		r.findMentions(text, false)
		r.shown.WriteString(text)
	}
}

var (
	explicitMention = regexp.MustCompile(`<(?:@([UW]\w+)|!subteam\^(\w+)|!(here|channel|everyone))(?:\|[^>]*)?>`)
	bareMention     = regexp.MustCompile(`\B@(here|channel|everyone)\b`)
	formatting      = regexp.MustCompile("\\*[^*\n]+\\*|\\b_[^\n]+_\\b|~[^~\n]+~|`[^`]+`|<[^@!][^>]*>|:[a-z][a-z0-9_+-]*:")
	bareURL         = regexp.MustCompile(`\w+://\S+`)
)

func (r *reading) mrkdwn(text string, verbatim bool) {
	r.findMentions(text, !verbatim)
	r.Markup = append(r.Markup, formatting.FindAllString(text, -1)...)
	if !verbatim {
		r.Markup = append(r.Markup, bareURL.FindAllString(text, -1)...)
	}
	r.shown.WriteString(html.UnescapeString(text))
}

func (r *reading) findMentions(text string, bare bool) {
	matches := explicitMention.FindAllStringSubmatch(text, -1)
	if bare {
		matches = append(matches, bareMention.FindAllStringSubmatch(text, -1)...)
	}
	for _, match := range matches {
		r.mentions = append(r.mentions, cmp.Or(match[1:]...))
	}
}

// decode gives the zero value for JSON of another type, which then fails its check.
func decode[T any](raw json.RawMessage) (value T) {
	_ = json.Unmarshal(raw, &value)
	return value
}
