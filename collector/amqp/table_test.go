package amqp

import (
	"reflect"
	"testing"

	"github.com/rabbitmq/amqp091-go"

	"github.com/thumper/thumper/model"
)

func TestBindingArgumentsKeepTheirTypes(t *testing.T) {
	got := toTable(model.Table{"table": []byte(`{"list":[9007199254740993,1.5,"a",true,null]}`)})
	want := amqp091.Table{"table": amqp091.Table{"list": []any{int64(9007199254740993), 1.5, "a", true, nil}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}
