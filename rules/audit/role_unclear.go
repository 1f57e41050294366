package audit

import (
	"github.com/thumper/thumper/display"
	"github.com/thumper/thumper/model"
)

// roleUnclear reports a queue whose evidence fits two roles. The rules of the other role do not judge it.
func roleUnclear(a *auditor, q *queue) {
	if !q.RoleReason.Split() {
		return
	}
	other := model.DeadLetterRole
	if q.Role != model.WorkRole {
		other = model.WorkRole
	}
	a.breach(q, "it is judged as a "+string(q.Role)+" queue: "+display.RoleReason(q.Profile),
		"Give it a contract with role: "+string(q.Role)+" or role: "+string(other)+".")
}
