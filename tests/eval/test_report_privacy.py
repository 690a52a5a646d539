import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reports import review, reviews, table, write
from sentilare.records import Analysis
from sentilare_eval.report.privacy import blot, mask

EMAILS = [
    "jane.doe+x@mail.example.co.uk",
    "J_O'Neil@EXAMPLE.COM",
    "jane (at) example (dot) org",
    "jo @gmail.com",
    "jo&#64;example.com",
]
PHONES = [
    *("+1 202 555 0143", "(202) 555-0143", "202-555-0143", "202.555.0143", "1-800-555-0143"),
    *("2025550143", "+44 (0)20 7946 0958", "020 7946 0958", "07700 900123", "07700900123"),
    *("+91 98765 43210", "98765 43210", "06 12 34 56 78", "06.12.34.56.78", "+6561234567"),
    *("0049 30 1234567", "030/1234567", "(02) 9876 5432", "(+44) 7700 900456", "98765-43210"),
    *("(11) 91234-5678", "138 0013 8001", "612 34 56 78"),
]
CARDS = [
    *("4111 1111 1111 1111", "4111-1111-1111-1111", "4111111111111111", "3782 822463 10005"),
    *("5555 5555 5555 4445", "6011000990139424", "4222222222222", "4111 1111\n1111 1111"),
]
SECRETS = dict.fromkeys(EMAILS, "[email]") | dict.fromkeys(PHONES, "[phone]")
SECRETS |= dict.fromkeys(CARDS, "[card]")


@pytest.mark.parametrize("secret", SECRETS)
@pytest.mark.parametrize("around", ["Try {}.", "{}", "({}), thanks", "me:{} is mine, 12/26"])
def test_personal_details_are_masked(secret, around):
    assert mask(around.format(secret)) == around.format(SECRETS[secret])


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("About this booking. 07700 900123", "About this booking. [phone]"),
        ("Call me about my order 415-555-0134", "Call me about my order [phone]"),
        ("Mob-9876543210,9876543211", "Mob-[phone],[phone]"),
        ("415-555-0134/415-555-0199", "[phone]/[phone]"),
        ("order 1234 4111 1111 1111 1111", "order 1234 [card]"),
        ("in 2023 4012 8888 8888 1881", "in [card]"),
        ("Bad" + "." * 70 + "jo@example.com", "Bad" + "." * 70 + "[email]"),
    ],
)
def test_what_stands_before_a_secret_does_not_hide_it(text, masked):
    assert mask(text) == masked


def test_a_short_number_is_a_phone_where_it_asks_for_a_call():
    assert mask("Call me on 555-0143, or tel. 6123 4567") == "Call me on [phone], or tel. [phone]"


@pytest.mark.parametrize(
    "text",
    [
        *("$1,299.99", "1 299 000 €", "Rs 1234567", "19.99 - 24.99", "100.00 200.00 300.00"),
        *("2024-03-04", "04/03/2024", "04.03.2024 10:15", "01-02-24 10:30", "03 04 2024"),
        *("2024-03-04T10:15:00+01:00", "2019-2020", "2017 2018 2019 2020", "1583316000"),
        *("WH-1000XM4", "SM-G991B", "RTX 4090", "i7-12700K", "model 920-010-1234", "v10.0.19045"),
        *("ISBN 978-0-306-40615-7", "9780306406157", "order 112-3456789-1234567", "1920 x 1080"),
        *("serial number 2025550143", "order #2025550143", "192.168.100.200", "@shop 5 @ 3.50"),
        *(
            "this phone cost 2.500.000",
            "phone under 10000-15000",
            "03/04-03/11/2023",
            "112-1234567-1234567",
        ),
        *("I called on 04-03-2024", "mount (010-12345-01)"),
    ],
)
def test_prices_dates_and_model_numbers_stay(text):
    assert mask(f"It said {text} then.") == f"It said {text} then."


@given(st.text("0123456789 +-.()@ax", max_size=60))
def test_a_blot_moves_no_offset(text):
    assert len(blot(text)) == len(text)


def test_nothing_personal_reaches_the_page_or_the_findings(tmp_path):
    email, phone, card = EMAILS[0], PHONES[0], CARDS[0]
    said = f"Refund card {card} or ring {phone} or write to {email}."
    rows = reviews(4, (said, "negative"), id=email, group=phone, date=f"ask {email}")
    rows += reviews(3, (email, "negative"), group=email)
    # A quote is cut at a fixed length, which here falls inside the number.
    rows += [
        review((f"{'so ' * length}bad {card} it is.", "negative")) for length in range(120, 130)
    ]
    cut = f"a.jsonl, line 9: the text is not a string ({{'mail': '{email[:12]}...com'}})"
    rows.append(Analysis(id=None, text="", error=cut))
    page = write(tmp_path, rows, group_by="contact", title=f"For {email}")
    for name in ("report.html", "findings.json", "themes.json"):
        content = (tmp_path / name).read_text(encoding="utf-8")
        assert not re.search(r"jane|example\.|4111|1111|0143|\ufdd0", content), name
    assert "Refund card [card] or ring [phone] or write to [email]." in page
    assert table(tmp_path, "mentions.csv")[0]["sentence"] == said
