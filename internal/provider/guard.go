package provider

import "context"

// ErrWithheld is a write that a guard has kept from being sent.
var ErrWithheld error = &Error{Class: Stale, Message: "the cluster has changed since the write was planned, so it was not sent"}

type guardKey struct{}

// WithGuard returns a context under which each write to the cloud first passes guard, and any earlier guards.
func WithGuard(ctx context.Context, guard func(context.Context) error) context.Context {
	return context.WithValue(ctx, guardKey{}, func(call context.Context) error {
		if err := guard(call); err != nil {
			return err
		}
		if earlier, ok := ctx.Value(guardKey{}).(func(context.Context) error); ok {
			return earlier(call)
		}
		return nil
	})
}

// Guard runs the context's guards. A provider calls it directly before each write, since its own reads may have taken long.
func Guard(ctx context.Context) error {
	if guard, ok := ctx.Value(guardKey{}).(func(context.Context) error); ok {
		return guard(ctx)
	}
	return nil
}
