package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestContractTie(t *testing.T) {
	tell(t, model.ContractTie, []story{
		{"a looser glob is no tie", func(s *scene) { s.Contract("other", model.StandardTier, "wor*") }, ok},
		{"both owners are told", func(s *scene) { s.Contract("other", model.StandardTier, "work") }, "| \nwork (other, warning): the contract at thumper.yml:1 (payments) is in force, but thumper.yml:2 (other)"},
		{"one owner is told once", func(s *scene) { s.Contract("payments", model.StandardTier, "work") }, "work (payments, warning)"},
	})
}
