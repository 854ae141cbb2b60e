#!/usr/bin/env python
"""Django's command line. Faultcap's own store commands also run as `faultcap NAME`."""

import sys

from faultcap_site.entry import manage

if __name__ == "__main__":
    manage(sys.argv)
