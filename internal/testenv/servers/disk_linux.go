package servers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// ErrCannotMount says that this user or this machine cannot have a Disk.
var ErrCannotMount = errors.New("a disk of the test's own needs root, loop devices and mkfs.ext4")

// Disk is an ext4 file system in a file of the yard. It can fill up, and lose its power.
type Disk struct{ image, dir string }

// Disk mounts a new disk and makes it the yard's Stores.
func (y *Yard) Disk() (*Disk, error) {
	d := &Disk{image: filepath.Join(y.Dir, "disk.img"), dir: filepath.Join(y.Dir, "disk")}
	if err := command("mkfs.ext4", "-q", "-m", "0", "-b", "4096", "-E", "lazy_journal_init", d.image, "1G"); err != nil {
		return nil, errors.Join(ErrCannotMount, err)
	}
	if err := os.Mkdir(d.dir, 0o700); err != nil {
		return nil, err
	}
	if err := d.mount(); err != nil {
		return nil, errors.Join(ErrCannotMount, err, os.Remove(d.dir))
	}
	y.Stores = d.dir
	return d, nil
}

// mount turns off what ext4 does for programs that forget to sync.
func (d *Disk) mount() error {
	return command("mount", "-t", "ext4", "-o", "loop,commit=600,noauto_da_alloc,noinit_itable", d.image, d.dir)
}

func command(name string, args ...string) error {
	if output, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, output)
	}
	return nil
}

// onRoot refuses to act on the folder unless the disk is mounted there, since it would act on the machine's own.
func (d *Disk) onRoot(do func(fd int) error) error {
	const loopDevices = 7
	root, err := os.Open(d.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var inner, outer unix.Stat_t
	if err := errors.Join(unix.Fstat(int(root.Fd()), &inner), unix.Stat(d.image, &outer)); err != nil {
		return err
	}
	if inner.Dev == outer.Dev || unix.Major(inner.Dev) != loopDevices {
		return fmt.Errorf("the disk is not mounted at %s", d.dir)
	}
	return do(int(root.Fd()))
}

// Sync makes all that has been written survive LosePower.
func (d *Disk) Sync() error { return d.onRoot(unix.Syncfs) }

// LosePower drops whatever has not been synced, and mounts what is left. No server may be using the disk.
func (d *Disk) LosePower() error {
	const shutDown, withoutFlushing = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN and EXT4_GOING_FLAGS_NOLOGFLUSH.
	if err := d.onRoot(func(fd int) error { return unix.IoctlSetPointerInt(fd, shutDown, withoutFlushing) }); err != nil {
		return err
	}
	// A killed server's children take a moment to follow it.
	for deadline := time.Now().Add(patience); ; time.Sleep(5 * time.Millisecond) {
		if err := unix.Unmount(d.dir, 0); err == nil {
			break
		} else if !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return err
		}
	}
	// Another mount namespace may still hold the old device, which must not write to what is mounted next.
	err := command("cp", "--sparse=always", d.image, d.image+".next")
	if err == nil {
		err = os.Rename(d.image+".next", d.image)
	}
	if err != nil {
		return err
	}
	return d.mount()
}

// Fill takes all the room that is free now.
func (d *Disk) Fill() error {
	return d.onRoot(func(root int) error {
		fd, err := unix.Openat(root, "filler", unix.O_CREAT|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return ignoreFull(err)
		}
		return errors.Join(ignoreFull(unix.Fallocate(fd, 0, 0, 1<<31)), unix.Close(fd))
	})
}

func ignoreFull(err error) error {
	if errors.Is(err, unix.ENOSPC) {
		return nil
	}
	return err
}

// Free gives back what Fill took.
func (d *Disk) Free() error {
	// ext4 reuses the blocks only once it has committed their release.
	return errors.Join(os.Remove(filepath.Join(d.dir, "filler")), d.Sync())
}
