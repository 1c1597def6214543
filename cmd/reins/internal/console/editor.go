package console

import (
	"cmp"
	"fmt"
	"os"
)

// Edit opens a file in the user's editor, and waits until it is closed.
func Edit(path string) error {
	editor := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), defaultEditor)
	command := editorCommand(editor, path)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("the editor %q failed (%w); set EDITOR to choose another", editor, err)
	}
	return nil
}
