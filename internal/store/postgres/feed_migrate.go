package postgres

// migrateFeed ends the migration from version 1, in its transaction and as the tables' owner. The objects of an
// attached table are as version 1 left them.
func migrateFeed(*tx) error { return nil }
