package audit_test

import (
	"testing"

	"github.com/thumper/thumper/model"
)

func TestContractTie(t *testing.T) {
	runCases(t, model.ContractTie, []testCase{
		{"a looser glob is no tie", func(s *env) { s.Contract("other", model.StandardTier, "wor*") }, ok},
		{"both owners get a finding", func(s *env) {
			s.Contract("other", model.StandardTier, "work")
		}, "| \nwork (other, warning): the contract at thumper.yml:1 (payments) applies, but thumper.yml:2 (other)"},
		{"one owner gets one finding", func(s *env) {
			s.Contract("payments", model.StandardTier, "work")
		}, "work (payments, warning)"},
	})
}
