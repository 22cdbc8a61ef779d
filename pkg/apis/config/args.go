// Package config holds the arguments of Berth's plugins, as they appear under pluginConfig in a
// KubeSchedulerConfiguration, with their defaults and validation.
package config

import (
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"
)

// validatable is the arguments of one plugin.
type validatable interface {
	validate(path *field.Path) field.ErrorList
}

// decode lays what the framework hands a plugin's factory over the defaults in args. Unlike the
// framework's DecodeInto it refuses unknown, repeated and miscapitalised fields.
func decode(obj runtime.Object, args validatable) error {
	if obj != nil {
		unknown, ok := obj.(*runtime.Unknown)
		if !ok {
			return fmt.Errorf("args: cannot decode %T", obj)
		}
		if len(unknown.Raw) > 0 {
			strict, err := strictjson.UnmarshalStrict(unknown.Raw, args)
			if mistyped := (*json.UnmarshalTypeError)(nil); errors.As(err, &mistyped) {
				return fmt.Errorf("args.%s: want %s, got %s", mistyped.Field, mistyped.Type, mistyped.Value)
			}
			if err := errors.Join(append(strict, err)...); err != nil {
				return fmt.Errorf("args: %w", err)
			}
		}
	}
	return args.validate(field.NewPath("args")).ToAggregate()
}
