package rules_test

import (
	"testing"
	"time"

	"github.com/thumper/thumper/model"
)

func TestPartitionThatOnlyOneNodeListsFires(t *testing.T) {
	s := newSim(t, "")
	s.run(time.Minute)
	s.quiet(model.Partition)
	s.nodes[2].Partitions = []string{"rabbit@a"}
	s.run(30 * time.Second)
	if f := s.fires(model.Partition, "rabbit@c is cut off from rabbit@a"); f.Severity != model.Critical {
		t.Errorf("it is %s", f.Severity)
	}
}
