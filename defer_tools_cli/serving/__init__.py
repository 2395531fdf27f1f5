"""A marketplace over HTTP: snapshots, the git responder and the catalog page."""
