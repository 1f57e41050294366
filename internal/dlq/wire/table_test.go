package wire

import "testing"

func FuzzHeaderTable(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x0e\x01aA\x00\x00\x00\x03t\x01V\x01bb\x07"))
	f.Fuzz(func(t *testing.T, data []byte) {
		r := reader{data: data}
		table := r.table(0)
		if r.err == nil && (table.Validate() != nil || ValueSize(table)-1 > len(data)) {
			t.Errorf("%q gave %v", data, table)
		}
	})
}
