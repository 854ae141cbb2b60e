"""The ways in which one phone number is written."""

import re
from functools import lru_cache

import phonenumbers
from phonenumbers import PhoneNumber, PhoneNumberFormat

WITH_A_LEADING_ZERO = ("GB", "DE", "FR", "NL", "BE", "CH", "AT", "IE", "SE", "IT", "AU", "NZ", "IN", "JP", "ZA", "NG")
"""Trying every country would take too long for text that is being stored, and find numbers in any digits."""


@lru_cache(1024)
def is_national(written: str) -> bool:
    """Whether it is a valid number of one of those countries, in the groups in which they write it."""
    numbers = (number for region in WITH_A_LEADING_ZERO for number in _parsed(written, region))
    return any(phonenumbers.is_valid_number(each) and _groups(_national(each)) == _groups(written) for each in numbers)


def spellings(written: str) -> list[str]:
    """The national and international forms. Without a country code, those of each country that it fits best."""
    return list(dict.fromkeys(form for number in _readings(written) for form in _forms(number)))


def _readings(written: str) -> list[PhoneNumber]:
    international = re.sub(r"^\(?00", "+", written)
    if international.lstrip("(").startswith("+"):
        return _parsed(international, None)
    possible = [number for region in sorted(phonenumbers.SUPPORTED_REGIONS) for number in _parsed(written, region)]
    valid = [number for number in possible if phonenumbers.is_valid_number(number)]
    return (
        [number for number in valid if _groups(_national(number)) == _groups(written)]
        or [number for number in valid if _digits(written) in map(_digits, _forms(number))]
        or [number for number in possible if " " in _groups(written) and _groups(_national(number)) == _groups(written)]
    )


def _parsed(written: str, region: str | None) -> list[PhoneNumber]:
    try:
        number = phonenumbers.parse(written, region)
    except phonenumbers.NumberParseException:
        return []
    return [number] if phonenumbers.is_possible_number(number) else []


def _forms(number: PhoneNumber) -> list[str]:
    country, own = number.country_code or 0, phonenumbers.national_significant_number(number)
    trunk = phonenumbers.ndd_prefix_for_region(phonenumbers.region_code_for_country_code(country), True) or ""
    return [
        _national(number),
        own,
        trunk + own,
        f"+{country} {own}",
        f"00{country} {own}",
        f"+{country} ({trunk}){own}",
    ]


def _national(number: PhoneNumber) -> str:
    return phonenumbers.format_number(number, PhoneNumberFormat.NATIONAL)


def _groups(text: str) -> str:
    return " ".join(re.findall(r"\d+", text))


def _digits(text: str) -> str:
    return _groups(text).replace(" ", "")
