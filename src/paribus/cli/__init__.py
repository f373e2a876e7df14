"""The command line. Modules here import what a command needs only when it runs."""
