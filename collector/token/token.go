package token

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/thumper/thumper/collector/internal/problem"
	"github.com/thumper/thumper/model"
)

const (
	// expiryMargin is how long before its expiry a token is no longer sent, so that it does not expire on the way.
	expiryMargin = time.Second
	// filePeriod is how often a token file is read.
	filePeriod   = time.Second
	maxFileBytes = 1 << 20
	// A later exp claim than maxExpiry, in Unix seconds, counts as none.
	maxExpiry = 1 << 40
)

type accessToken struct {
	text model.Secret
	// expires is zero if it is not known.
	obtained, renewAt, expires time.Time
	refused                    bool
}

func (t accessToken) usable() bool {
	return t.text != "" && (t.expires.IsZero() || time.Until(t.expires) > expiryMargin)
}

// bearerToken is a token that the user provides.
func bearerToken(text model.Secret) accessToken {
	now := time.Now()
	return accessToken{text: text, obtained: now, renewAt: now.Add(filePeriod), expires: expiryClaim(text)}
}

func readFile(path string) (accessToken, *model.Problem) {
	const fix = "Check the program that writes the file; Thumper reads it again every second"
	var content []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes))
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return accessToken{}, problem.New(fix, "cannot read bearer_token_file: %v", pathErr.Err)
	}
	text := model.Secret(strings.TrimSpace(string(content)))
	if !model.IsToken(text) {
		return accessToken{}, problem.New(fix, "bearer_token_file is empty, or holds more than a token")
	}
	return bearerToken(text), nil
}

// expiryClaim returns the exp claim of a JWT, or zero if there is none. Only the broker checks the signature.
func expiryClaim(text model.Secret) time.Time {
	_, rest, _ := strings.Cut(text.Reveal(), ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, err := base64.RawURLEncoding.DecodeString(encoded)
	var claims struct {
		// Expires can have a fraction of a second.
		Expires float64 `json:"exp"`
	}
	if err != nil || json.Unmarshal(payload, &claims) != nil || claims.Expires == 0 || claims.Expires > maxExpiry {
		return time.Time{}
	}
	return time.Unix(int64(max(claims.Expires, 0)), 0)
}
