package slack

import (
	"regexp"
	"slices"
	"strings"

	slackapi "github.com/slack-go/slack"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/render"
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// With these limits, the escaped top-level text stays within the 4,000 characters that an edit may have.
const (
	maxTitleBytes   = 400
	maxPreviewBytes = 250
)

type element = slackapi.RichTextSectionElement

// format is what a receiver adds to its messages.
type format struct {
	links    model.Links
	mentions []string
	buttons  bool
	// channel is where the buttons are posted.
	channel string
}

// message returns the post's blocks, and the top-level text that Slack shows in notifications.
//
// The blocks are rich text, in which styles, links and mentions are elements and text is not parsed.
// mrkdwn has no escape for * _ ~ or `, so it cannot show every name, or a command that is safe to copy.
func (f format) message(post notify.Post, options render.Options) (text string, blocks []slackapi.Block) {
	var mentions []element
	var buttons []slackapi.Block
	options.Links = f.links
	if f.buttons {
		buttons, options.Reserved = buttonBlocks(post)
		if rows, size := dlqBlocks(post, f.channel, maxAllButtonsSize-options.Reserved); len(rows) > 0 {
			post, buttons, options.Reserved = withButtonAdvice(post), append(rows, buttons...), options.Reserved+size
		}
	}
	if post.Mention {
		for _, id := range f.mentions {
			element, markup := mention(id)
			mentions, text = append(mentions, slackapi.NewRichTextSectionTextElement(" ", nil), element), text+markup+" "
			options.Reserved += 2*render.SpanSize + len(markup)
		}
	}
	m := render.Compose(post, options)
	for _, p := range m.Paragraphs {
		blocks, mentions = append(blocks, paragraphBlock(p, mentions)), nil // only the title has mentions
	}
	return text + notificationText(m), append(blocks, buttons...)
}

func notificationText(m *render.Message) string {
	summary := display.Clip(m.Title, maxTitleBytes)
	if m.Preview != "" {
		summary += " — " + display.Clip(render.Phrase(m.Preview), maxPreviewBytes)
	}
	return escape(summary)
}

// paragraphBlock puts the mentions at the end of the paragraph's first line.
func paragraphBlock(p render.Paragraph, mentions []element) slackapi.Block {
	elements := append(lineElements(p.Lines[0]), mentions...)
	for _, line := range p.Lines[1:] {
		elements = slices.Concat(elements, literal("\n", nil), lineElements(line))
	}
	block := slackapi.NewRichTextBlock("", slackapi.NewRichTextSection(elements...))
	if p.Command != "" {
		command := &slackapi.RichTextPreformatted{Type: slackapi.RTEPreformatted, Elements: literal(p.Command, nil)}
		block.Elements = append(block.Elements, command)
	}
	return block
}

func lineElements(line render.Line) (elements []element) {
	const dateFormat = "{date_short_pretty} {time}"
	for _, s := range line {
		switch {
		case s.URL != "":
			elements = append(elements, slackapi.NewRichTextSectionLinkElement(s.URL, s.Text, nil))
		case !s.Time.IsZero():
			elements = append(elements, slackapi.NewRichTextSectionDateElement(s.Time.Unix(), dateFormat, nil, &s.Text))
		case s.Bold || s.Code:
			elements = append(elements, literal(s.Text, &slackapi.RichTextSectionTextStyle{Bold: s.Bold, Code: s.Code})...)
		default:
			elements = append(elements, literal(s.Text, nil)...)
		}
	}
	return elements
}

// literal makes text elements. It makes none for empty text, which Slack refuses. Slack might find mentions
// in a text element, so text that looks like one is split in two. The reader sees and copies the same characters.
func literal(text string, style *slackapi.RichTextSectionTextStyle) (elements []element) {
	start := 0
	for i := range len(text) {
		if i == len(text)-1 || render.StartsLikeMention(text[i:]) {
			elements = append(elements, slackapi.NewRichTextSectionTextElement(text[start:i+1], style))
			start = i + 1
		}
	}
	return elements
}

func isBroadcast(id string) bool { return id == "here" || id == "channel" }

// mention returns a configured mention as an element and as mrkdwn.
func mention(id string) (element, string) {
	switch {
	case isBroadcast(id):
		return slackapi.NewRichTextSectionBroadcastElement(id), "<!" + id + ">"
	case strings.HasPrefix(id, "S"):
		return slackapi.NewRichTextSectionUserGroupElement(id), "<!subteam^" + id + ">"
	}
	return slackapi.NewRichTextSectionUserElement(id, nil), "<@" + id + ">"
}

var (
	markupEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "*", "∗", "~", "∼", "`", "ˋ")
	// _ and @ are markup only at the start of a word, and not in orders_error or rabbit@host.
	wordStart        = regexp.MustCompile(`(?:^|[^A-Za-z0-9])[_@]+`)
	wordStartEscaper = strings.NewReplacer("_", "＿", "@", "＠")
	urlOrEmoji       = regexp.MustCompile(`://|(?::[\w+-]+)+:`)
)

// escape keeps Slack from reading text as mrkdwn. Characters that have no escape are replaced
// with similar ones, which is acceptable because nobody copies a name from a notification.
func escape(text string) string {
	text = wordStart.ReplaceAllStringFunc(markupEscaper.Replace(text), wordStartEscaper.Replace)
	return urlOrEmoji.ReplaceAllStringFunc(text, func(match string) string { return strings.ReplaceAll(match, ":", "∶") })
}
