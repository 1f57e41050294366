package definitions

import (
	"encoding/base64"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/thumper/thumper/model"
)

type userEntry struct {
	Name          string         `json:"name"`
	Password      jsontext.Value `json:"password"`
	PasswordHash  jsontext.Value `json:"password_hash"`
	Tags          jsontext.Value `json:"tags"`
	Administrator jsontext.Value `json:"administrator"`
	Limits        table          `json:"limits"`
}

var (
	tags = values{"a list or text", func(v jsontext.Value) bool { return v.Kind() == '[' || v.Kind() == '"' }}

	base64Text = textThat("base64 text, as rabbitmqctl hash_password prints it", func(text string) bool {
		_, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		return err == nil
	})
)

func (b *builder) addUser(e *userEntry) {
	b.entry.id = id{kind: userKind, name: e.Name}
	if !b.require(e.Name != "", "name") {
		return
	}
	if e.Tags != nil || e.Administrator == nil {
		b.checkValue(Refused, "tags", e.Tags, tags)
	}
	switch {
	case e.Password != nil && e.PasswordHash != nil:
		b.fault(Refused, `it has both "password" and "password_hash"`, "Keep one of them.")
	case e.Password != nil:
		b.checkValue(Refused, "password", e.Password, anyText)
	case e.PasswordHash != nil:
		b.checkValue(Refused, "password_hash", e.PasswordHash, base64Text)
	}
	b.checkLimits(e.Limits.values, "max-channels")
	if first, ok := b.users[e.Name]; ok {
		b.duplicate(first.after, keepsEither+", or refuse the file")
	}
	b.users[e.Name] = declared[userEntry]{e, b.entry.after}
}

// permissionEntry is a permission or a topic permission.
type permissionEntry struct {
	User      string              `json:"user"`
	Vhost     string              `json:"vhost"`
	Exchange  model.Maybe[string] `json:"exchange"`
	Configure model.Maybe[string] `json:"configure"`
	Write     model.Maybe[string] `json:"write"`
	Read      model.Maybe[string] `json:"read"`
}

func (b *builder) addPermission(e *permissionEntry) {
	b.checkPermission("the permission for user", "", e)
	b.checkPattern("configure", e.Configure)
}

func (b *builder) addTopicPermission(e *permissionEntry) {
	b.checkPermission("the topic permission for user", "exchange "+e.Exchange.Value, e)
	b.require(e.Exchange.Known, "exchange")
}

// checkPermission checks what both kinds of permission have. A user has one permission for each vhost and scope.
func (b *builder) checkPermission(kind, scope string, e *permissionEntry) {
	key := id{scope, b.begin(kind, e.Vhost, e.User), e.User}
	if _, ok := b.users[e.User]; !ok && e.User != defaultUser {
		b.missing(Refused, id{kind: userKind, name: e.User})
	}
	b.checkPattern("write", e.Write)
	b.checkPattern("read", e.Read)
	if first, ok := b.permissions[key]; ok && *first.entry != *e {
		b.duplicate(first.after, keepsEither)
	}
	b.permissions[key] = declared[permissionEntry]{e, b.entry.after}
}
