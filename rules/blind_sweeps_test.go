package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/rig"
	"github.com/thumper/thumper/test/sim"
)

func TestSweepsFurtherApartThanALimitAreBlind(t *testing.T) {
	s := sim.New(t, "tier: critical")
	s.Period = 100 * time.Second
	s.RunFor(10 * time.Minute)
	for _, owner := range []string{"platform", "payments"} {
		f := blindFor(s, owner)
		rig.WantText(t, f.Summary, "sweeps are 1m")
		rig.WantText(t, f.Fix, "fewer vhosts")
	}
	s.Period = sim.SweepPeriod
	s.RunFor(10 * time.Minute)
	s.ExpectNoFinding(model.Blind)
}

func TestSlowSweepsAreQuietIfTheContractAllowsThem(t *testing.T) {
	for _, contract := range []string{"tier: standard", "tier: critical, disable: [blind]"} {
		s := sim.New(t, contract)
		s.Period = 100 * time.Second
		s.RunFor(20 * time.Minute)
		s.ExpectQuiet(model.Blind)
	}
}
