// Package faulttest holds only tests. They run three real servers on a real PostgreSQL, break things while clients
// check and write, and then ask whether one copy of the names, changed by one operation at a time, could have given
// every answer. docs/postgres.md tells how to run them.
package faulttest
