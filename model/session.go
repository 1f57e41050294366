package model

import "time"

// Session is one sign-in to the page.
type Session struct {
	ID string `json:"id"`
	// Owner is "" for the top-level token.
	Owner   string    `json:"owner"`
	Expires time.Time `json:"expires"`
}
