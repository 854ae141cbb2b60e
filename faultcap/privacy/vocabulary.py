"""Words that a server's own paths and fields are made of. Replacing one everywhere would break a replay."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


NEVER_A_NAME = _words("""
    access account accounts admin administrator agent all and anonymous api app apt application auth avenue basic bearer
    billing blog body bot buyer calendar cart checkout client code com company contact contacts content cookie customer
    customers data default demo dev device display draft edit editor email error event events example false file first
    for form from group groups guest home host html http https id image inc index info item items json last list local
    localhost login logout ltd main manager me member members message messages mr mrs ms name new none not null object
    office order orders org owner password path personal private product products profile project public query reply
    request road role room root sales sample search secret self seller server service session settings shop site staff
    status store street support system team test tester testing text the title token true type undefined unknown update
    url user username users value view viewer web with work www xml
""")
"""These say nothing about a person, so they are kept even in a personal field."""

ALSO_A_NAME = _words("""
    art august bill black block blue board book box brown call can card case cash chat close day deal field gold good
    grant gray green head hook job key law lead light line link lock long low major march mark max may min mode new
    page park pay person pin ping plan pool port post price rank rate read rest rose run sale set share short sign
    small stage star start state stock story street sun tag ten time van ware way web week white will win young
""")
"""These get a pseudonym in a personal field, within a whole name and as a whole value, but are kept in prose."""

SAID_OF_A_SECRET = _words("""
    absent accepted already args await bad been blank boolean bytes can cannot changed char cls common conf config
    correct could created ctx denied does empty enter env err expected expire expired failed failure field found
    generated given has have hidden incorrect int invalid is kwargs lambda length long malformed mandatory mismatch
    missing must needed nil no obj ok optional options opts params payload please present process props provided
    reached refused rejected req required reset revoked sent set short should signature str string strong success
    supplied this timeout too unauthorized unavailable unexpected unset updated used valid was weak wrong your
""")
"""What follows `password:` in a message or a line of source, and is no password."""
