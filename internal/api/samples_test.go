package api_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/thumper/thumper/internal/api"
	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/apitest"
)

func TestRatesHandleWrappingCountersAndUnevenSamples(t *testing.T) {
	rates := apitest.GetJSON[api.QueueDetail](t, apitest.Shop(), "queue?name=pay.charge").Rates
	if len(rates) < 10 {
		t.Fatalf("got only %d rates", len(rates))
	}
	for _, r := range rates {
		if math.Abs(r.Published-20) > 0.001 || r.Redelivered != 0 {
			t.Errorf("got %+v, want 20 a second", r)
		}
	}
}

func TestRatesLeaveOutUnknownTimeAndFallToZeroWhenNothingChanges(t *testing.T) {
	fx := apitest.New()
	at := func(secondsAgo int64, published uint32, counted bool) model.Sample {
		return model.Sample{At: apitest.Noon.UnixMilli() - 1000*secondsAgo, Published: published, Counted: counted}
	}
	fx.AddQueue("q", "search").History = []model.Sample{
		at(100, 0, true), at(80, 20, true), at(70, 0, false),
		// The broker's counter moves in steps of 5 s, and is read every 2.
		at(60, 500, true), at(58, 500, true), at(56, 550, true), at(54, 550, true), at(52, 550, true), at(50, 600, true),
	}
	var got []string
	for _, r := range apitest.GetJSON[api.QueueDetail](t, fx, "queue?name=q").Rates {
		got = append(got, fmt.Sprint(apitest.Noon.Sub(r.From), apitest.Noon.Sub(r.To), r.Published))
	}
	if diff := cmp.Diff([]string{"1m40s 1m20s 1", "1m0s 50s 10", "50s 0s 0"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestABurstIsASpikeAndNotSpreadOverTheQuietTime(t *testing.T) {
	at := func(secondsAgo int64, published uint32) model.Sample {
		return model.Sample{At: apitest.Noon.UnixMilli() - 1000*secondsAgo, Published: published, Counted: true}
	}
	for want, history := range map[string][]model.Sample{
		"5m0s:0 1m45s:300 1m35s:0 ": {at(300, 0), at(105, 0), at(100, 3000)},
		"5m0s:0 10s:300 ":           {at(300, 0), at(5, 0), at(0, 3000)},
	} {
		fx, got := apitest.New(), ""
		fx.AddQueue("q", "search").History = history
		for _, r := range apitest.GetJSON[api.QueueDetail](t, fx, "queue?name=q").Rates {
			got += fmt.Sprintf("%v:%v ", apitest.Noon.Sub(r.From), r.Published)
		}
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
