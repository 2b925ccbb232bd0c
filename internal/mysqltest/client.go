package mysqltest

import (
	"fmt"
	"os/exec"
	"strings"
)

// Shell runs a script in a folder. In it, mysql and mysqldump are the server's own clients, and connect to it as User.
func (s *Server) Shell(dir, script string) error {
	var functions strings.Builder
	for name, other := range map[string]string{"mysql": "mariadb", "mysqldump": "mariadb-dump"} {
		program, err := Program(other, name)
		if err != nil {
			return err
		}
		fmt.Fprintf(&functions, "%s() { MYSQL_PWD=%s '%s' --no-defaults --host=127.0.0.1 --port=%d --user=%s \"$@\"; }\n",
			name, Password, program, s.Port, User)
	}
	shell := exec.Command("sh", "-ec", functions.String()+script)
	shell.Dir = dir
	if out, err := shell.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", script, err, out)
	}
	return nil
}
