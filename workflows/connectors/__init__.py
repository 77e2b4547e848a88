"""Fetching a platform's reports and carrying out verdicts there. A further platform is one `Connector`."""
