select sqlite_version() != '';
