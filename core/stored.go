package core

import "encoding/binary"

// AppendStored appends the form in which a service keeps an event: that of [AppendEvent], then its arrival
// and its origin.
func AppendStored(dst []byte, e *Event) []byte {
	origin := e.Origin()
	dst = appendText(appendFlag(appendPoint(AppendEvent(dst, e), e.at), e.made), origin.Principal.Name)
	dst = binary.AppendUvarint(dst, uint64(len(origin.Principal.Groups)))
	for _, group := range origin.Principal.Groups {
		dst = appendText(dst, group)
	}
	return binary.AppendVarint(appendText(appendText(dst, origin.Node), origin.Link), int64(origin.Hops))
}

// DecodeStored reads exactly one event in the form that [AppendStored] writes. It believes the origin and
// applies no limits, so it is not for what clients send.
func DecodeStored(data []byte) (*Event, error) {
	d := newDecoder(data, &unlimited)
	e := d.stored()
	if err := d.finish(); err != nil {
		return nil, err
	}
	return e, nil
}

func (d *decoder) stored() *Event {
	e := d.event(nil)
	e.at, e.made, e.origin, e.self[0] = Point{d.uvarint(), d.varint()}, d.uvarint() != 0, new(Origin), e
	e.origin.Principal.Name = d.text()
	for range d.count() {
		e.origin.Principal.Groups = append(e.origin.Principal.Groups, d.text())
	}
	e.origin.Node, e.origin.Link, e.origin.Hops = d.text(), d.text(), int(d.varint())
	e.size = measure(e).memory()
	return e
}
