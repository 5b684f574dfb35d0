package postgres

import (
	"errors"
	"reflect"
)

// maxDepth stops a copy of a value that contains itself.
const maxDepth = 100

var errTooDeep = errors.New("an argument is nested too deeply, or contains itself")

// snapshot copies a statement's arguments, since pgx will read them only after the job has gone
// on, and perhaps reused them. What a struct holds in unexported fields stays shared.
func snapshot(args []any) ([]any, error) {
	err := detach(reflect.ValueOf(&args).Elem(), 0)
	return args, err
}

// detach replaces all that v refers to with copies.
func detach(v reflect.Value, depth int) (err error) {
	if depth++; depth > maxDepth {
		return errTooDeep
	}
	if !v.CanSet() || v.IsZero() {
		return nil
	}
	copyOf := func(value reflect.Value) reflect.Value {
		copied := reflect.New(value.Type()).Elem()
		if copied.Set(value); err == nil {
			err = detach(copied, depth)
		}
		return copied
	}
	switch v.Kind() {
	case reflect.Interface:
		v.Set(copyOf(v.Elem()))
	case reflect.Pointer:
		v.Set(copyOf(v.Elem()).Addr())
	case reflect.Map:
		copied := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			copied.SetMapIndex(key, copyOf(value))
		}
		v.Set(copied)
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		fallthrough
	case reflect.Array:
		for i := 0; i < v.Len() && err == nil && v.Type().Elem().Kind() != reflect.Uint8; i++ {
			err = detach(v.Index(i), depth)
		}
	case reflect.Struct:
		for i := 0; i < v.NumField() && err == nil; i++ {
			err = detach(v.Field(i), depth)
		}
	default:
	}
	return err
}
