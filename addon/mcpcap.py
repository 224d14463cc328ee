"""What `mitmdump -s addon/mcpcap.py` loads. The code is in the package beside this file."""

from mcpcap.proxy.script import load_addons

addons = load_addons()
