"""`droptrack forecast`: its commands, and the options that they share."""
