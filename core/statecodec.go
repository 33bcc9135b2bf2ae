package core

import (
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"time"
)

// Declared state is measured and saved by reflection, so that an operator's author writes no code for it.
// The saved form has no field names: numbers are varints, and the rest is as in an event's binary form.

var (
	valueType = reflect.TypeFor[Value]()
	matchType = reflect.TypeFor[Match]()
	eventType = reflect.TypeFor[*Event]()
	timeType  = reflect.TypeFor[time.Time]()
)

// deepestState stops a walk that has met a cycle of pointers.
const deepestState = 1000

// open makes an addressable value, even an unexported field, readable and settable.
func open(v reflect.Value) reflect.Value {
	if !v.CanAddr() {
		own := reflect.New(v.Type()).Elem()
		own.Set(v)
		return own
	}
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
}

// parts calls visit for each value directly inside v.
func parts(v reflect.Value, depth int, visit func(reflect.Value)) {
	if depth > deepestState {
		panic(abort{Errorf(CodeInternal, "an operator's state holds a cycle of pointers, or is nested too deeply")})
	}
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			visit(open(v.Field(i)))
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			visit(v.Index(i))
		}
	case reflect.Map:
		for key, item := range v.Seq2() {
			visit(open(key))
			visit(open(item))
		}
	case reflect.Pointer, reflect.Interface:
		if !v.IsNil() {
			visit(open(v.Elem()))
		}
	}
}

// heapSize returns about how many bytes v keeps in use besides its own.
func heapSize(v reflect.Value, depth int) (size int) {
	switch known := v.Addr().Interface().(type) {
	case *Value:
		var m measures
		m.addValue("", *known, 0)
		return m.content + m.values*valueOverhead
	case *Match:
		return known.Size()
	case **Event:
		if *known == nil {
			return 0
		}
		return (*known).Size()
	case *time.Time:
		return 0
	}
	switch v.Kind() {
	case reflect.String:
		return v.Len()
	case reflect.Slice:
		if size = v.Cap() * int(v.Type().Elem().Size()); v.Type().Elem().Kind() <= reflect.Complex128 {
			return size
		}
	case reflect.Map:
		size = v.Len() * 2 * int(v.Type().Key().Size()+v.Type().Elem().Size())
	case reflect.Pointer:
		size = int(v.Type().Elem().Size())
	}
	parts(v, depth, func(part reflect.Value) { size += heapSize(part, depth+1) })
	return size
}

// checkSavable reports the first part of t that cannot be saved.
func checkSavable(t reflect.Type, seen map[reflect.Type]bool) error {
	if seen[t] || t == valueType || t == matchType || t == eventType || t == timeType {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Interface, reflect.UnsafePointer, reflect.Complex64, reflect.Complex128:
		return fmt.Errorf("a %s cannot be saved", t)
	}
	for _, part := range partsOf(t) {
		if err := checkSavable(part, seen); err != nil {
			return err
		}
	}
	return nil
}

func appendFlag(dst []byte, flag bool) []byte {
	if flag {
		return append(dst, 1)
	}
	return append(dst, 0)
}

func appendPoint(dst []byte, p Point) []byte {
	return binary.AppendVarint(binary.AppendUvarint(dst, p.Step), p.Nanos)
}

func appendMatch(dst []byte, m Match) []byte {
	dst = binary.AppendUvarint(appendFlag(appendPoint(dst, m.End), m.Unobserved), uint64(len(m.Events)))
	for _, e := range m.Events {
		dst = AppendStored(dst, e)
	}
	for b := m.names; b != nil; b = b.next {
		dst = AppendStored(appendText(appendFlag(dst, true), b.name), b.event)
	}
	pendingOrder := int32(0)
	if m.pending != nil {
		pendingOrder = m.pending.node.order
	}
	return binary.AppendUvarint(appendFlag(dst, false), uint64(pendingOrder))
}

func appendState(dst []byte, v reflect.Value, depth int) []byte {
	if v.Kind() == reflect.Pointer {
		if dst = appendFlag(dst, !v.IsNil()); v.IsNil() {
			return dst
		}
	}
	switch known := v.Addr().Interface().(type) {
	case *Value:
		return appendValue(dst, *known)
	case *Match:
		return appendMatch(dst, *known)
	case **Event:
		return AppendStored(dst, *known)
	case *time.Time:
		return appendTime(dst, *known)
	}
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		return appendFlag(dst, v.Bool())
	case kind == reflect.String:
		return appendText(dst, v.String())
	case v.CanInt():
		return binary.AppendVarint(dst, v.Int())
	case v.CanUint():
		return binary.AppendUvarint(dst, v.Uint())
	case v.CanFloat():
		return binary.AppendUvarint(dst, math.Float64bits(v.Float()))
	case kind == reflect.Slice, kind == reflect.Map:
		dst = binary.AppendUvarint(dst, uint64(v.Len()))
	}
	parts(v, depth, func(part reflect.Value) { dst = appendState(dst, part, depth+1) })
	return dst
}

// stateDecoder reads saved state back, and notes the latest point that it meets.
type stateDecoder struct {
	decoder
	subscription *Subscription
	latest       Point
}

func (d *stateDecoder) flag() bool { return d.uvarint() != 0 }

func (d *stateDecoder) point() Point { return d.note(Point{d.uvarint(), d.varint()}) }

func (d *stateDecoder) note(p Point) Point {
	d.latest = Point{max(d.latest.Step, p.Step), max(d.latest.Nanos, p.Nanos)}
	return p
}

func (d *stateDecoder) ordered() *Event {
	e := d.stored()
	d.note(e.at)
	return e
}

func (d *stateDecoder) match() Match {
	m := Match{End: d.point(), Unobserved: d.flag()}
	for range d.count() {
		m.Events = append(m.Events, d.ordered())
	}
	for tail := &m.names; d.flag(); tail = &(*tail).next {
		*tail = &binding{name: d.text(), event: d.ordered()}
	}
	order := int32(d.uvarint())
	for _, leaf := range d.subscription.leaves {
		if leaf.node.order == order {
			m.pending = leaf
		}
	}
	return m
}

func (d *stateDecoder) state(v reflect.Value) {
	if v.Kind() == reflect.Pointer && !d.flag() {
		return
	}
	switch known := v.Addr().Interface().(type) {
	case *Value:
		*known = d.value(0)
	case *Match:
		*known = d.match()
	case **Event:
		*known = d.ordered()
	case *time.Time:
		*known = d.time()
	case *Point:
		*known = d.point()
	default:
		d.plain(v)
	}
}

func (d *stateDecoder) plain(v reflect.Value) {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		v.SetBool(d.flag())
	case kind == reflect.String:
		v.SetString(d.text())
	case v.CanInt():
		v.SetInt(d.varint())
	case v.CanUint():
		v.SetUint(d.uvarint())
	case v.CanFloat():
		v.SetFloat(math.Float64frombits(d.uvarint()))
	case kind == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range d.count() {
			key, item := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			d.state(key)
			d.state(item)
			v.SetMapIndex(key, item)
		}
		return
	case kind == reflect.Slice:
		if n := d.count(); n > 0 {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	}
	parts(v, 0, d.state)
}
