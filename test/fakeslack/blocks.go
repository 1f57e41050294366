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

// Slack's limits. Lengths are in characters. Slack publishes no limit for all blocks together or for
// one run of rich text, so those two use its limits for Markdown and for a section.
const (
	maxBlocks          = 50
	maxBlocksLength    = 12_000
	maxText            = 3000
	maxHeader          = 150
	maxField           = 2000
	maxValue           = 2000
	maxLabel           = 75
	maxID              = 255
	maxFields          = 10
	maxContextElements = 10
	maxActionElements  = 25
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

// parsedMessage is a message as Slack would display it.
type parsedMessage struct {
	Content
	shown    strings.Builder
	mentions []string
	problems []string
}

func parseMessage(c *call) (*parsedMessage, *response) {
	m := &parsedMessage{Content: Content{Text: c.Text, Blocks: string(c.Blocks), At: c.received}}
	var blocks []node
	switch {
	case len(c.Blocks) == 0 && c.Text == "" && len(c.Attachments) == 0:
		return nil, &response{Error: "no_text"}
	case len(c.Blocks) > 0 && json.Unmarshal(c.Blocks, &blocks) != nil:
		return nil, &response{Error: "invalid_blocks_format"}
	case utf8.RuneCount(c.Blocks) > maxBlocksLength:
		return nil, &response{Error: "msg_blocks_too_long"}
	}
	m.mrkdwn(c.Text, false)
	if len(blocks) > 0 {
		m.shown.Reset() // the text is then only for notifications
	}
	m.require(len(blocks) <= maxBlocks, "no more than %d blocks allowed", maxBlocks)
	for _, block := range blocks {
		m.block(block)
		m.shown.WriteString("\n")
	}
	if len(m.problems) > 0 {
		return nil, &response{Error: "invalid_blocks", Metadata: &responseMetadata{m.problems}}
	}
	slices.Sort(m.mentions)
	m.mentions, m.Shown = slices.Compact(m.mentions), strings.TrimSpace(m.shown.String())
	return m, nil
}

func (m *parsedMessage) require(ok bool, format string, args ...any) {
	if !ok {
		m.problems = append(m.problems, "[ERROR] "+fmt.Sprintf(format, args...))
	}
}

func (m *parsedMessage) requireElements(block node, limit int) {
	m.require(len(block.Elements) > 0 && len(block.Elements) <= limit, "%s takes 1 to %d elements", block.Type, limit)
}

func (m *parsedMessage) bounded(what, text string, limit int) string {
	m.require(text != "" && utf8.RuneCountInString(text) <= limit, "%s must have 1 to %d characters", what, limit)
	return text
}

func (m *parsedMessage) block(b node) {
	m.require(len(b.BlockID) <= maxID, "block_id is too long")
	switch b.Type {
	case "divider":
	case "header":
		m.textObject(decode[node](b.Text), maxHeader)
	case "section":
		m.require(len(b.Fields) <= maxFields, "no more than %d fields allowed", maxFields)
		if len(b.Text) > 0 || len(b.Fields) == 0 {
			m.textObject(decode[node](b.Text), maxText)
		}
		for _, field := range b.Fields {
			m.textObject(field, maxField)
		}
	case "context":
		m.requireElements(b, maxContextElements)
		for _, element := range b.Elements {
			m.textObject(element, maxText)
		}
	case "actions":
		m.requireElements(b, maxActionElements)
		for _, element := range b.Elements {
			m.button(element)
		}
	case "rich_text":
		for i, part := range b.Elements {
			known := slices.Contains([]string{"rich_text_section", "rich_text_preformatted", "rich_text_quote"}, part.Type)
			m.require(known && len(part.Elements) > 0, "invalid rich text part %q", part.Type)
			if i > 0 {
				m.shown.WriteString("\n")
			}
			for _, element := range part.Elements {
				m.richText(element)
			}
		}
	default:
		m.require(false, "unsupported block type %q", b.Type)
	}
}

func (m *parsedMessage) button(b node) {
	button := Button{
		Label:    m.bounded("a button's text", decode[string](decode[node](b.Text).Text), maxLabel),
		ActionID: m.bounded("action_id", b.ActionID, maxID), Value: m.bounded("value", b.Value, maxValue),
	}
	m.require(b.Type == "button", "unsupported element type %q", b.Type)
	duplicate := slices.ContainsFunc(m.Buttons, func(other Button) bool { return other.ActionID == b.ActionID })
	m.require(!duplicate, "action_id %q exists already", b.ActionID)
	m.Buttons = append(m.Buttons, button)
	m.shown.WriteString("[" + button.Label + "] ")
}

func (m *parsedMessage) richText(e node) {
	text := decode[string](e.Text)
	switch e.Type {
	case "text":
		// Slack does not promise to ignore mentions in this text, so count them.
		m.findMentions(text, true)
		m.shown.WriteString(m.bounded("text", text, maxText))
	case "link":
		address, err := url.Parse(m.bounded("url", e.URL, maxText))
		m.require(err == nil && address.Scheme != "" && !strings.Contains(e.URL, " "), "invalid url")
		m.Links = append(m.Links, e.URL)
		m.shown.WriteString(cmp.Or(text, e.URL))
	case "date":
		m.bounded("format", e.Format, maxText)
		m.shown.WriteString(e.Fallback)
	case "user", "usergroup", "broadcast":
		id := m.bounded(e.Type, cmp.Or(e.User, e.Group, e.Range), maxID)
		m.mentions = append(m.mentions, id)
		m.shown.WriteString("@" + id)
	default:
		m.require(false, "unsupported rich text element %q", e.Type)
	}
}

func (m *parsedMessage) textObject(object node, limit int) {
	text := m.bounded("text", decode[string](object.Text), limit)
	m.require(object.Type == "mrkdwn" || object.Type == "plain_text", "invalid text type %q", object.Type)
	if object.Type == "mrkdwn" {
		m.mrkdwn(text, object.Verbatim)
	} else {
		m.findMentions(text, false)
		m.shown.WriteString(text)
	}
}

var (
	explicitMention = regexp.MustCompile(`<(?:@([UW]\w+)|!subteam\^(\w+)|!(here|channel|everyone))(?:\|[^>]*)?>`)
	bareMention     = regexp.MustCompile(`\B@(here|channel|everyone)\b`)
	formatting      = regexp.MustCompile("\\*[^*\n]+\\*|\\b_[^\n]+_\\b|~[^~\n]+~|`[^`]+`|<[^@!][^>]*>|:[a-z][a-z0-9_+-]*:")
	bareURL         = regexp.MustCompile(`\w+://\S+`)
)

func (m *parsedMessage) mrkdwn(text string, verbatim bool) {
	m.findMentions(text, !verbatim)
	m.Markup = append(m.Markup, formatting.FindAllString(text, -1)...)
	if !verbatim {
		m.Markup = append(m.Markup, bareURL.FindAllString(text, -1)...)
	}
	m.shown.WriteString(html.UnescapeString(text))
}

func (m *parsedMessage) findMentions(text string, bare bool) {
	matches := explicitMention.FindAllStringSubmatch(text, -1)
	if bare {
		matches = append(matches, bareMention.FindAllStringSubmatch(text, -1)...)
	}
	for _, match := range matches {
		m.mentions = append(m.mentions, cmp.Or(match[1:]...))
	}
}

// decode gives the zero value for JSON of another type, which then fails its check.
func decode[T any](raw json.RawMessage) (value T) {
	_ = json.Unmarshal(raw, &value)
	return value
}
