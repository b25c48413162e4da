"""Reads a program's controls over AT-SPI, as a screen reader does. Every call blocks."""

import os
import re
from collections import namedtuple

from jeepney import DBusAddress, MessageType, new_method_call
from jeepney.io.blocking import open_dbus_connection

ACCESSIBLE = "org.a11y.atspi.Accessible"
PATH = "/org/a11y/atspi/accessible"
FOCUSABLE, SHOWING = 1 << 11, 1 << 25
CONTROLS = {
    *("push button", "button", "toggle button", "check box", "radio button", "combo box", "text"),
    *("password text", "slider", "spin button", "progress bar", "page tab", "list item", "link"),
    *("menu item", "check menu item", "list", "table", "tree"),
}
"""Roles that need a name even where they cannot take the focus."""
LEAVES = {"label", "push button", "button", "check box"}
"""Roles that never gain children, and so are read only once."""

Node = namedtuple("Node", "role name description focusable within")


def faults(node):
    if not node.name.strip() and (node.role in CONTROLS or node.focusable):
        yield f"unnamed {node.role} in {node.within}"
    if re.search(r"<(p|b|html|span)\b", node.name + node.description):
        yield f"HTML in the {node.role} {node.name}"


class Reader:
    def __init__(self):
        with open_dbus_connection("SESSION") as session:
            launcher = DBusAddress("/org/a11y/bus", "org.a11y.Bus", "org.a11y.Bus")
            (address,) = session.send_and_get_reply(new_method_call(launcher, "GetAddress")).body
        self._bus = open_dbus_connection(address)
        self._known, self._leaves = {}, set()

    def newly_showing(self, pop_up=None):
        """What this process shows that it has not shown before. None until it has registered.

        Qt leaves pop-ups out of the app's children, so give an open one's accessible id.
        """
        desktop = ("org.a11y.atspi.Registry", f"{PATH}/root")
        bus = ("org.freedesktop.DBus", "/org/freedesktop/DBus")
        for app in self._ask(desktop, "GetChildren"):
            if self._ask(bus, "GetConnectionUnixProcessID", app[0], on=bus[0]) == os.getpid():
                tops = [(app[0], f"{PATH}/{pop_up}")] if pop_up else self._ask(app, "GetChildren")
                return list(self._read(tops, "the app"))
        return None

    def _read(self, places, within):
        for place in places:
            if place in self._leaves:
                continue
            state = (self._ask(place, "GetState") or [0])[0]
            if not state & SHOWING:
                continue
            if place not in self._known:
                role = self._ask(place, "GetRoleName")
                words = [self._property(place, each) for each in ("Name", "Description")]
                if None in (role, *words):
                    continue
                self._known[place] = Node(role, *words, bool(state & FOCUSABLE), within)
                yield self._known[place]
            node, children = self._known[place], self._ask(place, "GetChildren") or ()
            if not children and node.role in LEAVES:
                self._leaves.add(place)
            yield from self._read(children, f"{node.role} {node.name}" if node.name else within)

    def _property(self, node, name):
        value = self._ask(node, "Get", ACCESSIBLE, name, on="org.freedesktop.DBus.Properties")
        return value and value[1]

    def _ask(self, node, method, *words, on=ACCESSIBLE):
        """The answer, or None if the widget has been deleted meanwhile."""
        call = new_method_call(DBusAddress(node[1], node[0], on), method, "s" * len(words), words)
        reply = self._bus.send_and_get_reply(call, timeout=30)
        return None if reply.header.message_type is MessageType.error else reply.body[0]
