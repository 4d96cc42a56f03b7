package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"time"
)

// A file is a folder if its name ends in a slash.
type file struct {
	name       string
	data       []byte
	executable bool
}

func (f file) mode() fs.FileMode {
	if f.executable {
		return 0o755
	}
	return 0o644
}

// fixedTime makes equal sources give equal archives. Zip knows no earlier year.
func fixedTime() time.Time { return time.Date(1980, 1, 2, 0, 0, 0, 0, time.UTC) }

func checksum(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func tarOf(files []file) ([]byte, error) {
	var out bytes.Buffer
	archive := tar.NewWriter(&out)
	for _, f := range files {
		if err := archive.WriteHeader(&tar.Header{Name: f.name, Mode: int64(f.mode()), Size: int64(len(f.data)), ModTime: fixedTime()}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}

func tarGzipOf(files []file) ([]byte, error) {
	data, err := tarOf(files)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	compressor := gzip.NewWriter(&out)
	_, err = compressor.Write(data)
	err = errors.Join(err, compressor.Close())
	return out.Bytes(), err
}

func zipOf(files []file) ([]byte, error) {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, f := range files {
		header := &zip.FileHeader{Name: f.name, Method: zip.Deflate, Modified: fixedTime()}
		header.SetMode(f.mode())
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return nil, err
		}
		if _, err := entry.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return out.Bytes(), err
}
