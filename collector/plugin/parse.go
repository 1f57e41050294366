package plugin

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/model/textparse"
)

const (
	// chunkBytes is how much of a reply is in memory at once. It also bounds a line.
	chunkBytes = 64 << 10
	// maxCount is the largest whole number that the format can hold exactly.
	maxCount = 1 << 53
)

var (
	errCutShort   = errors.New("it is cut short")
	errNotMetrics = errors.New("it is not RabbitMQ's metrics")
)

// identity says which node wrote a reply.
type identity struct{ node, cluster, clusterID string }

// sample is one value. It is valid only until the next one is read.
type sample struct {
	field field
	value int64
	// key is the text of its labels.
	key    []byte
	parser textparse.Parser
}

func (s *sample) labels() (all labels.Labels) {
	s.parser.Labels(&all)
	return all
}

// parse passes each known sample to visit. The plugin writes its identity last, so a reply without one is incomplete.
func parse(body io.Reader, visit func(*sample) error) (identity, error) {
	chunks := bufio.NewScanner(body)
	chunks.Buffer(make([]byte, chunkBytes), chunkBytes)
	chunks.Split(wholeLines)
	var r reply
	for chunks.Scan() {
		if err := r.parseLines(chunks.Bytes(), visit); err != nil {
			return identity{}, err
		}
	}
	switch err := chunks.Err(); {
	case errors.Is(err, bufio.ErrTooLong), err == nil && !r.fromBroker:
		return identity{}, errNotMetrics
	case errors.Is(err, io.ErrUnexpectedEOF), err == nil && r.identity.node == "":
		return identity{}, errCutShort
	default:
		return r.identity, err
	}
}

// wholeLines is a bufio.SplitFunc that returns all complete lines. It leaves out a last line that has no end.
func wholeLines(data []byte, _ bool) (advance int, lines []byte, _ error) {
	if end := bytes.LastIndexByte(data, '\n') + 1; end > 0 {
		return end, data[:end], nil
	}
	return 0, nil, nil
}

// reply is the state of parse.
type reply struct {
	identity   identity
	fromBroker bool
	// Series of one name come together, so the last name's field is kept.
	name   []byte
	wanted bool
	sample sample
}

func (r *reply) parseLines(lines []byte, visit func(*sample) error) error {
	s := &r.sample
	// The parser appends a line break, which would otherwise overwrite the start of the next chunk.
	s.parser = textparse.NewPromParser(lines[:len(lines)-1], nil, false)
	for {
		entry, err := s.parser.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return errNotMetrics // The parser's error quotes the reply, which could be anything.
		}
		if entry != textparse.EntrySeries {
			continue
		}
		series, _, value := s.parser.Series()
		name, key, _ := bytes.Cut(series, []byte("{"))
		if !bytes.Equal(name, r.name) {
			r.startName(name)
		}
		if s.field == uptime {
			value = math.Round(value * 1000)
		}
		if r.wanted && value >= 0 && value <= maxCount {
			s.key, s.value = key, int64(value)
			if err := visit(s); err != nil {
				return err
			}
		}
	}
}

func (r *reply) startName(name []byte) {
	r.name, r.fromBroker = append(r.name[:0], name...), r.fromBroker || bytes.HasPrefix(name, []byte("rabbitmq_"))
	r.wanted = false
	if short, ok := bytes.CutPrefix(name, []byte(seriesPrefix)); ok {
		r.sample.field, r.wanted = fields[string(short)]
	} else if short, ok := bytes.CutPrefix(name, []byte(totalsPrefix)); ok {
		r.sample.field, r.wanted = totalFields[string(short)]
	}
	if string(name) == identitySeries {
		all := r.sample.labels()
		r.identity = identity{
			node: all.Get("rabbitmq_node"), cluster: all.Get("rabbitmq_cluster"),
			clusterID: all.Get("rabbitmq_cluster_permanent_id"),
		}
	}
}
