package watch

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// packed is a trimmed object in its wire form. A full list is kept until its last item has come,
// and a pod takes several times the memory as a struct.
type packed struct {
	metav1.PartialObjectMetadata
	empty func() runtime.Object
	data  []byte
}

type protobuf interface {
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// pack only trims a kind that has no protobuf form. empty makes an object of the same kind.
func pack(object client.Object, empty func() runtime.Object) (client.Object, error) {
	object = trim(object)
	message, ok := object.(protobuf)
	if _, already := object.(*packed); already || !ok {
		return object, nil
	}
	data, err := message.Marshal()
	p := &packed{empty: empty, data: data}
	p.Namespace, p.Name, p.ResourceVersion = object.GetNamespace(), object.GetName(), object.GetResourceVersion()
	return p, err
}

// unpack undoes pack, and returns any other object as it is.
func unpack(object client.Object) client.Object {
	p, ok := object.(*packed)
	if !ok {
		return object
	}
	whole := p.empty()
	if err := whole.(protobuf).Unmarshal(p.data); err != nil {
		panic("an object cannot read what it wrote: " + err.Error())
	}
	return whole.(client.Object)
}

// packPages packs each page of a list as it comes, for servers that do not stream lists.
func packPages(list cache.ListWithContextFunc, empty func() runtime.Object) cache.ListWithContextFunc {
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := list(ctx, options)
		if err != nil {
			return nil, err
		}
		head, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		small := &metainternal.List{ListMeta: metav1.ListMeta{ResourceVersion: head.GetResourceVersion(), Continue: head.GetContinue()}}
		return small, meta.EachListItemWithAlloc(page, func(item runtime.Object) error {
			object, err := pack(item.(client.Object), empty)
			small.Items = append(small.Items, object)
			return err
		})
	}
}
