package app

import (
	"encoding/json"
	"errors"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A Fault is something that can go wrong in the shop.
type Fault string

// The first seven make a handler fail.
const (
	CardProcessorDown  Fault = "card-processor-down"
	ReceiptPrinterDown Fault = "receipt-printer-down"
	BankDown           Fault = "bank-down"
	MailServerDown     Fault = "mail-server-down"
	SMSGatewayDown     Fault = "sms-gateway-down"
	WarehouseDown      Fault = "warehouse-down"
	CarrierDown        Fault = "carrier-down"
	ReceiptsAckedEarly Fault = "receipts-acked-early"
	IndexerHangs       Fault = "indexer-hangs"
	CatalogKeyMistyped Fault = "catalog-key-mistyped"
)

// Error lets a failing call return the fault as its error.
func (f Fault) Error() string { return string(f) }

// Break turns faults on.
func (s *Shop) Break(faults ...Fault) {
	for _, f := range faults {
		s.faults.Store(f, true)
	}
}

// Fix turns faults off.
func (s *Shop) Fix(faults ...Fault) {
	for _, f := range faults {
		s.faults.Delete(f)
	}
}

func (s *Shop) broken(f Fault) bool {
	_, ok := s.faults.Load(f)
	return ok
}

var (
	errBusy      = errors.New("busy, try again")
	errMalformed = errors.New("not an order")
)

// busyEvery makes a healthy shop realistic: one in this many orders needs a second try.
const busyEvery = 40

// call simulates a request to an external service. It fails while the given fault is on.
func (s *Shop) call(down Fault, d amqp.Delivery) error {
	var o order
	switch {
	case s.broken(down):
		return down
	case json.Unmarshal(d.Body, &o) != nil:
		return errMalformed
	case o.Number%busyEvery == 0 && !d.Redelivered && counter(d, retryCount)+counter(d, currentRetry) == 0:
		return errBusy
	}
	return nil
}

// errorClass gives the hooks a word from a fixed set, never an error's own text.
func errorClass(err error) string {
	var fault Fault
	switch {
	case errors.As(err, &fault):
		return string(fault)
	case errors.Is(err, errBusy):
		return "busy"
	case errors.Is(err, errMalformed):
		return "malformed"
	}
	return ""
}
