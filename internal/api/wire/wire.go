// Package wire holds the JSON types that the API's server and its client share,
// and the wording that the pages and the commands both use for them.
package wire

const (
	// Root is the path that all calls start with.
	Root = "/api/v1/"
	// TokenHeader carries the token when basic auth already uses the Authorization header.
	TokenHeader = "X-Thumper-Token"
	// MaxLimit is the largest page of a list that a request can ask for.
	MaxLimit = 1000
)

// Error says why a request failed.
type Error struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// SignInRequest starts a session of the page. Name is stored with what the person then does.
type SignInRequest struct {
	Token string `json:"token"`
	Name  string `json:"name"`
}
