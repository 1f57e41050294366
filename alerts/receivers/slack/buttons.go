package slack

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"io"
	"strings"
	"time"

	slackapi "github.com/slack-go/slack"

	"github.com/thumper/thumper/model"
)

// Action IDs. Messages outlive upgrades, so these never change.
const (
	acknowledgeAction = "acknowledge"
	silenceHourAction = "silence-1h"
	silenceDayAction  = "silence-1d"
	trialAction       = "trial"
)

var silenceLengths = map[string]time.Duration{silenceHourAction: time.Hour, silenceDayAction: 24 * time.Hour}

const (
	longestValue = 2000
	buttonCost   = 150
	// mostSilenced bounds the silences that one press makes.
	mostSilenced = 25
	packedMark   = "z:"
	mostUnpacked = 1 << 20
)

type button struct{ action, label, value string }

// offerButtons adds the buttons that can still do something for the incidents.
func (m *message) offerButtons(incidents []model.Incident) {
	if !m.audience.buttons {
		return
	}
	var untaken, loud []string
	for i := range incidents {
		in := &incidents[i]
		if in.Open() && in.Acknowledged == nil {
			untaken = append(untaken, in.Subject.Key())
		}
		if in.Open() && in.SilencedBy == nil {
			loud = append(loud, in.Subject.Key())
		}
	}
	all := ""
	if len(incidents) > 1 {
		all = " all"
	}
	if len(untaken) > 0 && !m.offer(button{acknowledgeAction, "Acknowledge" + all, pack(untaken)}) {
		m.add(plain("This is more than a button can carry: acknowledge it on Thumper's page."))
	}
	if len(loud) > 0 && len(loud) <= mostSilenced {
		value := pack(loud)
		m.offer(button{silenceHourAction, "Silence" + all + " 1h", value})
		m.offer(button{silenceDayAction, "Silence" + all + " 1d", value})
	}
}

// offer adds a button, unless it would leave too little room for the news.
func (m *message) offer(b button) (added bool) {
	m.keeping(budget/2, func() { added = len(b.value) <= longestValue && m.spend(buttonCost+textCost(b.value)) })
	if added {
		m.buttons = append(m.buttons, b)
	}
	return added
}

func actionBlock(buttons []button) slackapi.Block {
	var elements []slackapi.BlockElement
	for _, b := range buttons {
		element := slackapi.NewButtonBlockElement(b.action, b.value, slackapi.NewTextBlockObject(slackapi.PlainTextType, b.label, false, false))
		if b.action == acknowledgeAction {
			element.Style = slackapi.StylePrimary
		}
		elements = append(elements, element)
	}
	return slackapi.NewActionBlock("", elements...)
}

// pack puts subject keys, which hold no spaces, in a button's value. The value
// says it all, so a button works after a restart and on any replica.
func pack(keys []string) string {
	value := strings.Join(keys, " ")
	if len(value) <= longestValue/2 || len(value) > mostUnpacked {
		return value
	}
	// The level is valid, and a buffer takes every write.
	var packed bytes.Buffer
	writer, _ := flate.NewWriter(&packed, flate.DefaultCompression)
	_, _ = io.WriteString(writer, value)
	_ = writer.Close()
	return packedMark + base64.RawURLEncoding.EncodeToString(packed.Bytes())
}

// unpack returns the keys in a value, or none if it is damaged.
func unpack(value string) []string {
	packed, ok := strings.CutPrefix(value, packedMark)
	if !ok {
		return strings.Fields(value)
	}
	reader := flate.NewReader(base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(packed)))
	keys, err := io.ReadAll(io.LimitReader(reader, mostUnpacked+1))
	if err != nil || len(keys) > mostUnpacked {
		return nil
	}
	return strings.Fields(string(keys))
}
