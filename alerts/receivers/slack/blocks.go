package slack

import (
	"regexp"
	"strings"

	"github.com/thumper/thumper/display"

	slackapi "github.com/slack-go/slack"
)

// blocks writes the message as rich text, where styles, links and mentions are
// elements and text is only text. mrkdwn has no escape for * _ ~ or `, so it
// could not show every name as it is, or a command that is safe to copy.
func (m *message) blocks() []slackapi.Block {
	blocks := make([]slackapi.Block, 0, len(m.paragraphs)+1)
	for _, p := range m.paragraphs {
		section := slackapi.NewRichTextSection()
		for i, l := range p.lines {
			if i > 0 {
				section.Elements = append(section.Elements, literal("\n", nil)...)
			}
			for _, s := range l {
				section.Elements = append(section.Elements, s.elements()...)
			}
		}
		block := slackapi.NewRichTextBlock("", section)
		if p.command != "" {
			block.Elements = append(block.Elements,
				&slackapi.RichTextPreformatted{Type: slackapi.RTEPreformatted, Elements: literal(p.command, nil)})
		}
		blocks = append(blocks, block)
	}
	if len(m.buttons) > 0 {
		blocks = append(blocks, actionBlock(m.buttons))
	}
	return blocks
}

func (s span) elements() []slackapi.RichTextSectionElement {
	var element slackapi.RichTextSectionElement
	switch {
	case s.mention != "":
		element, _ = mention(s.mention)
	case s.url != "":
		element = slackapi.NewRichTextSectionLinkElement(s.url, s.text, nil)
	case !s.at.IsZero():
		element = slackapi.NewRichTextSectionDateElement(s.at.Unix(), "{date_short_pretty} {time}", nil, &s.text)
	case s.bold || s.code:
		return literal(s.text, &slackapi.RichTextSectionTextStyle{Bold: s.bold, Code: s.code})
	default:
		return literal(s.text, nil)
	}
	return []slackapi.RichTextSectionElement{element}
}

// literal makes text elements, and none for no text, which Slack refuses.
// Slack does not promise never to look for mentions in them, so one is
// spread over two elements. The reader sees and copies the same characters.
func literal(text string, style *slackapi.RichTextSectionTextStyle) (elements []slackapi.RichTextSectionElement) {
	start := 0
	for i := range len(text) {
		if i == len(text)-1 || breaksAfter(text, i) {
			elements = append(elements, slackapi.NewRichTextSectionTextElement(text[start:i+1], style))
			start = i + 1
		}
	}
	return elements
}

var mentionStart = regexp.MustCompile(`^(?i:<[!@#]|@(?:here|channel|everyone))`)

func breaksAfter(text string, i int) bool {
	return (text[i] == '<' || text[i] == '@') && mentionStart.MatchString(text[i:])
}

// mention gives a configured mention as an element and as markup.
func mention(id string) (slackapi.RichTextSectionElement, string) {
	switch {
	case id == "here" || id == "channel":
		return slackapi.NewRichTextSectionBroadcastElement(id), "<!" + id + ">"
	case strings.HasPrefix(id, "S"):
		return slackapi.NewRichTextSectionUserGroupElement(id), "<!subteam^" + id + ">"
	}
	return slackapi.NewRichTextSectionUserElement(id, nil), "<@" + id + ">"
}

// text is the top-level text, which Slack shows in notifications. Escaped, it
// stays within the 4,000 characters that an edit may have.
func (m *message) text() string {
	var out strings.Builder
	for _, id := range m.audience.mentions {
		_, markup := mention(id)
		out.WriteString(markup + " ")
	}
	text := display.Clip(m.headline, 400)
	if m.preview != "" {
		text += " — " + display.Clip(phrase(m.preview), 250)
	}
	out.WriteString(defuse(text))
	return out.String()
}

var (
	markup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "*", "∗", "~", "∼", "`", "ˋ")
	// Inside a word, as in orders_error and rabbit@host, these two mean nothing to Slack.
	wordOpeners = regexp.MustCompile(`(?:^|[^A-Za-z0-9])[_@]+`)
	openers     = strings.NewReplacer("_", "＿", "@", "＠")
	colons      = regexp.MustCompile(`://|(?::[\w+-]+)+:`)
)

// defuse makes text inert as mrkdwn. Nobody copies a name from a notification,
// so look-alikes can stand in for the characters that have no escape.
func defuse(text string) string {
	text = wordOpeners.ReplaceAllStringFunc(markup.Replace(text), openers.Replace)
	// What is left is URLs and :emoji:.
	return colons.ReplaceAllStringFunc(text, func(match string) string { return strings.ReplaceAll(match, ":", "∶") })
}
