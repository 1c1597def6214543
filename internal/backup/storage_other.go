//go:build !unix

package backup

import "io/fs"

func storage(info fs.FileInfo) (id inode, shared bool, used int64) {
	return inode{}, false, info.Size()
}
