"""The operator's side: settings, the page, HTTP routes, access control and the command line."""

from common.old_names import keep
from panel.old_names import MOVED

keep(MOVED)
