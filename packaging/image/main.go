// Command image packs Linux builds of dibs as one container image, in an OCI layout. It needs no container engine.
//
//	image -out FOLDER -tag VERSION -notices FILE BINARY...
package main

import (
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// user is the id that images without a system commonly run as. Kubernetes' runAsNonRoot needs a number.
const user = 65532

func main() {
	log.SetFlags(0)
	out := flag.String("out", "../../dist/image", "the `folder` to write")
	tag := flag.String("tag", "latest", "the image's `version`")
	notices := flag.String("notices", "../../build/THIRD-PARTY-NOTICES.txt", "the `file` of licence notices")
	flag.Parse()
	if err := write(*out, *tag, *notices, flag.Args()); err != nil {
		log.Fatal("image: ", err)
	}
}

func write(out, tag, notices string, binaries []string) error {
	if len(binaries) == 0 {
		return errors.New("name a Linux build of dibs for each architecture")
	}
	var index v1.ImageIndex = empty.Index
	for _, binary := range binaries {
		platform, err := platformOf(binary)
		if err != nil {
			return err
		}
		image, err := assemble(binary, notices, tag, platform)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: platform}})
	}
	folder, err := layout.Write(out, empty.Index)
	if err != nil {
		return err
	}
	return folder.AppendIndex(index, layout.WithAnnotations(map[string]string{"org.opencontainers.image.ref.name": tag}))
}

func platformOf(binary string) (*v1.Platform, error) {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	if settings["GOOS"] != "linux" || settings["CGO_ENABLED"] != "0" {
		return nil, fmt.Errorf("%s must be built with GOOS=linux and CGO_ENABLED=0: the image has no C library", binary)
	}
	return &v1.Platform{OS: "linux", Architecture: settings["GOARCH"]}, nil
}

func assemble(binary, notices, tag string, platform *v1.Platform) (v1.Image, error) {
	program, errProgram := os.ReadFile(binary)
	licences, errLicences := os.ReadFile(notices)
	if err := errors.Join(errProgram, errLicences); err != nil {
		return nil, err
	}
	layer, err := rootLayer(program, licences)
	if err != nil {
		return nil, err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           platform.OS,
		Architecture: platform.Architecture,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:         fmt.Sprintf("%d:%[1]d", user),
			Entrypoint:   []string{"/usr/bin/dibs"},
			Cmd:          []string{"serve"},
			Env:          []string{"PATH=/usr/bin", "DIBS_LISTEN=:8080", "TMPDIR=/data"},
			WorkingDir:   "/data",
			Volumes:      map[string]struct{}{"/data": {}},
			ExposedPorts: map[string]struct{}{"8080/tcp": {}},
			Labels:       map[string]string{"org.opencontainers.image.title": "dibs", "org.opencontainers.image.version": tag},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(mutate.ConfigMediaType(mutate.MediaType(image, types.OCIManifestSchema1), types.OCIConfigJSON), layer)
}
