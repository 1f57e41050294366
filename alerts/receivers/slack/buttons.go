package slack

import (
	"bytes"
	"cmp"
	"compress/flate"
	"encoding/base64"
	"io"
	"net/url"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/thumper/thumper/alerts/notify"
	"github.com/thumper/thumper/alerts/render"
)

// Action IDs. They must never change, because old messages keep their buttons after an upgrade.
const (
	acknowledgeAction = "acknowledge"
	silenceHourAction = "silence-1h"
	silenceDayAction  = "silence-1d"
	trialAction       = "trial"
)

var silenceDurations = map[string]time.Duration{silenceHourAction: time.Hour, silenceDayAction: 24 * time.Hour}

const (
	// maxValueBytes is Slack's limit for a button's value. A value over half of that is compressed.
	maxValueBytes    = 2000
	maxUnpackedBytes = 1 << 20
	packedPrefix     = "z:"
	// maxButtonsSize leaves most of a message for its text.
	maxButtonsSize = 4500
	// maxSilences limits the silences that one press creates.
	maxSilences = 25
)

// buttonBlocks returns the blocks with the post's buttons, and their size.
func buttonBlocks(post notify.Post) (blocks []slackapi.Block, size int) {
	var buttons []slackapi.BlockElement
	add := func(action, label, value string, style slackapi.Style) bool {
		total := size + render.BlockSize + render.TextSize(value)
		if len(value) > maxValueBytes || total > maxButtonsSize {
			return false
		}
		buttons, size = append(buttons, button(action, label, value).WithStyle(style)), total
		return true
	}
	if post.Kind == notify.Trial {
		add(trialAction, "Try the buttons", "trial", slackapi.StyleDefault)
	}
	all := ""
	if len(post.Incidents) > 1 && post.For == "" {
		all = " all"
	}
	unacknowledged, unsilenced := buttonTargets(post)
	if len(unacknowledged) > 0 && !add(acknowledgeAction, "Acknowledge"+all, pack(unacknowledged), slackapi.StylePrimary) {
		const note = "This is too large for a button. Use the command thumper acknowledge."
		blocks = append(blocks, paragraphBlock(render.Paragraph{Lines: []render.Line{{{Text: note}}}}, nil))
		size += render.BlockSize + render.SpanSize + len(note)
	}
	if len(unsilenced) > 0 && len(unsilenced) <= maxSilences {
		value := pack(unsilenced)
		add(silenceHourAction, "Silence"+all+" 1h", value, slackapi.StyleDefault)
		add(silenceDayAction, "Silence"+all+" 1d", value, slackapi.StyleDefault)
	}
	if len(buttons) > 0 {
		blocks = append(blocks, slackapi.NewActionBlock("", buttons...))
	}
	return blocks, size
}

func button(action, label, value string) *slackapi.ButtonBlockElement {
	text := slackapi.NewTextBlockObject(slackapi.PlainTextType, label, false, false)
	return slackapi.NewButtonBlockElement(action, value, text)
}

// target is what a button acts on: one owner's part of an incident.
type target struct{ subjectKey, owner string }

// ownerSeparator is escaped in a subject key.
const ownerSeparator = "|"

// buttonTargets returns what the post's buttons act on.
func buttonTargets(post notify.Post) (unacknowledged, unsilenced []target) {
	switch render.MessageKind(post) {
	case notify.Trial, notify.AuditDigest, notify.FirstStart, notify.Standing, notify.LeftOpen, notify.Report,
		notify.Acknowledged, notify.Silenced, notify.Resolved:
		return nil, nil
	}
	incidents := post.Incidents
	if post.For != "" {
		incidents = incidents[:min(1, len(incidents))] // the cause stands for this owner's symptoms
	}
	for i := range incidents {
		in := &incidents[i]
		t := target{in.Subject.Key(), cmp.Or(post.For, cmp.Or(in.Owners...))}
		if in.Notice() || !in.Open() || t.owner == "" {
			continue
		}
		if in.Acknowledged == nil {
			unacknowledged = append(unacknowledged, t)
		}
		if in.SilencedBy == nil {
			unsilenced = append(unsilenced, t)
		}
	}
	return unacknowledged, unsilenced
}

// pack puts targets in a button's value. No other state is needed,
// so a button works after a restart and on any replica.
func pack(targets []target) string {
	words := make([]string, len(targets))
	for i, t := range targets {
		words[i] = t.subjectKey + ownerSeparator + url.PathEscape(t.owner)
	}
	return compress(strings.Join(words, " "))
}

// compress shortens a long value.
func compress(value string) string {
	if len(value) <= maxValueBytes/2 || len(value) > maxUnpackedBytes {
		return value
	}
	// None of these can fail: the level is valid, and the writer is a buffer.
	var packed bytes.Buffer
	writer, _ := flate.NewWriter(&packed, flate.DefaultCompression)
	_, _ = io.WriteString(writer, value)
	_ = writer.Close()
	return packedPrefix + base64.RawURLEncoding.EncodeToString(packed.Bytes())
}

// decompress returns "" for a damaged value.
func decompress(value string) string {
	packed, ok := strings.CutPrefix(value, packedPrefix)
	if !ok {
		return value
	}
	reader := flate.NewReader(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(packed)))
	unpacked, err := io.ReadAll(io.LimitReader(reader, maxUnpackedBytes+1))
	if err != nil || len(unpacked) > maxUnpackedBytes {
		return ""
	}
	return string(unpacked)
}

// unpack returns the targets in a value, or none if it is damaged. Those of an older version's button have no owner.
func unpack(value string) (targets []target) {
	for word := range strings.FieldsSeq(decompress(value)) {
		key, escaped, _ := strings.Cut(word, ownerSeparator)
		owner, err := url.PathUnescape(escaped)
		if err != nil || key == "" { // a silence without a subject would cover all of the owner's incidents
			return nil
		}
		targets = append(targets, target{key, owner})
	}
	return targets
}
