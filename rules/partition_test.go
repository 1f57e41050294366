package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
	"github.com/thumper/thumper/test/sim"
)

func TestPartitionThatOnlyOneNodeListsFires(t *testing.T) {
	s := sim.New(t, "")
	s.RunFor(time.Minute)
	s.ExpectQuiet(model.Partition)
	s.Nodes[2].Partitions = []string{"rabbit@a"}
	s.RunFor(30 * time.Second)
	if f := s.ExpectFiring(model.Partition, "rabbit@c is cut off from rabbit@a"); f.Severity != model.Critical {
		t.Errorf("it is %s", f.Severity)
	}
}
