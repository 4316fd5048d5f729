"""Values on their way into a column of another type."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from headrace.rows.columns import Traits, with_traits
from headrace.rows.convert import convert
from headrace.rows.misfits import Ambiguous, Misfits, Style

MONEY, STAMP, DAY, TEXT = pa.decimal128(10, 2), pa.timestamp("us"), pa.date32(), pa.string()
GUID = "6F9619FF-8B86-D011-B42D-00C04FC964FF"


def column(kind):
    if isinstance(kind, str):
        return with_traits(pa.field("c", TEXT), Traits(kind=kind))
    return kind if isinstance(kind, pa.Field) else pa.field("c", kind)


def converted(values, target, source=TEXT, **style):
    source, target = column(source), column(target)
    result = convert(pa.array(values, source.type), source, target, Style(**style))
    assert result.type == target.type
    return result.to_pylist()


@pytest.mark.parametrize(
    ("text", "target", "style", "expected"),
    [
        ("007", pa.int32(), {}, 7),
        (" +5 ", pa.int32(), {}, 5),
        ("−5.00", pa.int32(), {}, -5),
        ("1,234", pa.int32(), {}, 1234),
        ("", pa.int32(), {}, None),
        ("-99999999.99", MONEY, {}, Decimal("-99999999.99")),
        ("1.500", MONEY, {}, Decimal("1.5")),
        ("1,234.5", MONEY, {}, Decimal("1234.5")),
        ("1,5", MONEY, {"culture": "de-DE"}, Decimal("1.5")),
        ("1.234", MONEY, {"culture": "de-DE"}, Decimal(1234)),
        ("1 234,5", MONEY, {"culture": "fr-FR"}, Decimal("1234.5")),
        ("1.005", MONEY, {"truncate": True}, Decimal("1.01")),
        ("9" * 38, pa.decimal128(38, 0), {}, Decimal("9" * 38)),
        ("1e5", pa.float64(), {}, 100000.0),
        ("0.12345678901234567890", pa.float64(), {}, 0.12345678901234568),
        ("9007199254740993", pa.float64(), {"truncate": True}, 2.0**53),
        *(
            (spelling, pa.float64(), {"truncate": False}, 0.1)
            for spelling in ("0.10000000000000001", "1.000000000000000056e-01", "0.1" + "0" * 30)
        ),
        ("24/01/15", DAY, {"format": "yy/MM/dd"}, date(2024, 1, 15)),
        ("24/01/15", DAY, {"culture": "en-GB"}, date(2015, 1, 24)),
        ("-Infinity", pa.float64(), {}, float("-inf")),
        ("TRUE", pa.bool_(), {}, True),
        (" no", pa.bool_(), {}, False),
        ("0001-01-01 00:00:00", STAMP, {}, datetime(1, 1, 1)),
        ("9999-12-31T23:59:59.9999999", STAMP, {}, datetime.max),
        ("2024-01-31 09:30:00.1234567", STAMP, {}, datetime(2024, 1, 31, 9, 30, 0, 123456)),
        ("2024-01-31T09:30:00+02:00", STAMP, {}, datetime(2024, 1, 31, 7, 30)),
        ("2024-01-31 09:30:00.0000000 +02:00", STAMP, {}, datetime(2024, 1, 31, 7, 30)),
        (
            "2024-01-31 09:30",
            pa.timestamp("us", "UTC"),
            {},
            datetime(2024, 1, 31, 9, 30, tzinfo=UTC),
        ),
        ("1/31/2024 12:05 AM", STAMP, {}, datetime(2024, 1, 31, 0, 5)),
        ("1/31/2024 1:05:09 pm", STAMP, {}, datetime(2024, 1, 31, 13, 5, 9)),
        *(
            (spelling, DAY, {}, date(2024, 1, 31))
            for spelling in (
                *("31.01.2024", "2024/1/31", "20240131", "31-Jan-24", "January 31, 2024"),
                *("1/31/24", "01/31/24", "2024-01-31 00:00:00.0000000"),
            )
        ),
        ("01/02/2024", DAY, {"culture": "en-GB"}, date(2024, 2, 1)),
        ("01/02/2024", DAY, {"culture": "en-US"}, date(2024, 1, 2)),
        ("01/02/2024", DAY, {"format": "dd/MM/yyyy"}, date(2024, 2, 1)),
        ("2024-01-02", DAY, {"format": "yyyy-dd-MM"}, date(2024, 2, 1)),
        ("1 février 2024", DAY, {"culture": "fr-FR"}, date(2024, 2, 1)),
        ("2024-01-31 09:30", DAY, {"truncate": True}, date(2024, 1, 31)),
        ("9:30 PM", pa.time64("us"), {}, time(21, 30)),
        ("1.02:00:00.5", pa.duration("us"), {}, timedelta(days=1, hours=2, seconds=0.5)),
        ("2024-01-31 09:30", "datetime", {}, "2024-01-31T09:30:00.0000000"),
        ("9999-12-31 23:59:59.1234567", "datetime", {}, "9999-12-31T23:59:59.1234567"),
        ("2024-01-31 09:30 +2", "datetimeoffset", {}, "2024-01-31T09:30:00.0000000+02:00"),
        ("23:59:59.1234567", "time", {}, "23:59:59.1234567"),
        (GUID, "guid", {}, GUID),
        (f"{{{GUID}}}", "guid", {}, GUID.lower()),
        ("aGk=", pa.binary(), {}, b"hi"),
    ],
)
def test_text_is_read_exactly(text, target, style, expected):
    assert converted([text, None], target, **style) == [expected, None]


@pytest.mark.parametrize(
    ("text", "target", "style", "reason"),
    [
        ("0x1F", pa.int32(), {}, "isn't a number"),
        ("1.5", pa.int32(), {"truncate": True}, "isn't a whole number"),
        ("256", pa.uint8(), {}, "range, 0 to 255"),
        ("1.005", MONEY, {}, "more decimal places than decimal(10, 2)"),
        ("99999999.999", MONEY, {"truncate": True}, "too large for decimal(10, 2)"),
        (str(2**128 + 1), MONEY, {}, "too large"),
        ("9e37", pa.decimal128(38, 18), {}, "too large"),
        ("1,234", MONEY, {}, "decimal comma or a thousands comma"),
        ("1,5", MONEY, {}, "culture"),
        ("1.5", MONEY, {"culture": "de-DE"}, "as de-DE writes them"),
        ("1e400", pa.float64(), {}, "too large"),
        ("1e39", pa.float32(), {}, "too large"),
        ("2", pa.bool_(), {}, "isn't true or false"),
        ("2024-02-30", DAY, {}, "isn't a date"),
        ("2/30/2024", DAY, {}, "isn't a date"),
        ("45322", DAY, {}, "isn't a date"),
        ("24-01-15", DAY, {"culture": "en-GB"}, "dateTimeFormat"),
        (
            "2024-01-31 09:30:00.123456789 +02:00",
            pa.timestamp("ns"),
            {"truncate": False},
            "has more",
        ),
        ("1.00:00:00.0000005", pa.duration("us"), {"truncate": False}, "allowDataTruncation"),
        ("9007199254740993", pa.float64(), {}, "more digits than a 64-bit float"),
        ("123456789.123", pa.float32(), {}, "more digits than a 32-bit float"),
        ("1e-400", pa.float64(), {}, "more digits"),
        ("0.12345678901234567890", pa.float64(), {"truncate": False}, "more digits"),
        ("2024-01-31 09:30", DAY, {}, "allowDataTruncation"),
        ("2024-01-31 09:30:00.1234567", STAMP, {"truncate": False}, "allowDataTruncation"),
        ("9999-01-01", pa.timestamp("ns"), {}, "outside the years"),
        ("31 Jan", STAMP, {"format": "yyyyMMdd"}, "in the format 'yyyyMMdd'"),
        ("25:00", pa.time64("us"), {}, "isn't a"),
        ("nope", "guid", {}, "isn't a GUID"),
        ("éééééé", with_traits(column(TEXT), Traits(max_length=5)), {}, "column's 5 characters"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(text, target, style, reason):
    with pytest.raises(Misfits) as misfits:
        converted([None, text], target, **style)
    assert list(misfits.value.reasons) == [1]
    assert reason in misfits.value.reasons[1]


@pytest.mark.parametrize(
    ("value", "source", "target", "style", "expected"),
    [
        (0.087, pa.float32(), TEXT, {}, "0.087"),
        (0.087, pa.float32(), pa.float64(), {}, 0.087),
        (123456789012.0, pa.float64(), TEXT, {}, "123456789012"),
        (0.1, pa.float64(), MONEY, {}, Decimal("0.1")),
        (1.5, pa.float64(), TEXT, {"culture": "de-DE"}, "1,5"),
        (Decimal(0), pa.decimal128(38, 8), TEXT, {}, "0.00000000"),
        (Decimal("-2.90"), MONEY, pa.int32(), {"truncate": True}, -2),
        (Decimal("2.005"), pa.decimal128(4, 3), MONEY, {"truncate": True}, Decimal("2.01")),
        (True, pa.bool_(), TEXT, {}, "True"),
        (True, pa.bool_(), TEXT, {"boolean_as_number": True}, "1"),
        (True, pa.bool_(), pa.int32(), {}, 1),
        (1, pa.int64(), pa.bool_(), {}, True),
        (datetime(2918, 1, 2), STAMP, TEXT, {}, "2918-01-02 00:00:00.0000000"),
        (datetime(2918, 1, 2), STAMP, TEXT, {"format": "dd MMM yyyy"}, "02 Jan 2918"),
        (date(9999, 1, 2), DAY, STAMP, {}, datetime(9999, 1, 2)),
        ("9999-12-31T23:59:59.0000000", "datetime", STAMP, {}, datetime(9999, 12, 31, 23, 59, 59)),
        (
            "2024-01-01T01:00:00.0000000+02:00",
            "datetimeoffset",
            STAMP,
            {},
            datetime(2023, 12, 31, 23),
        ),
        (time(9, 30), pa.time64("us"), "time", {}, "09:30:00.0000000"),
        ([1, 2], pa.list_(pa.int8()), TEXT, {}, "[1,2]"),
    ],
)
def test_typed_values_keep_their_meaning(value, source, target, style, expected):
    assert converted([value, None], target, source, **style) == [expected, None]


@pytest.mark.parametrize(
    ("value", "source", "target"),
    [
        (2**31, pa.int64(), pa.int32()),
        (1.5, pa.float64(), pa.int64()),
        (float("nan"), pa.float64(), MONEY),
        (Decimal("2.005"), pa.decimal128(4, 3), MONEY),
        (datetime(2024, 1, 1, 5), STAMP, DAY),
        (None, pa.int32(), pa.field("c", pa.int32(), nullable=False)),
    ],
)
def test_typed_values_are_never_cut(value, source, target):
    with pytest.raises(Misfits):
        converted([value], target, source)


@pytest.mark.parametrize("year", ["1999", "99"])
def test_the_order_of_day_and_month_is_never_guessed(year):
    either, day_first, month_first = (f"{start}/{year}" for start in ("1/2", "13/2", "2/13"))
    assert converted([either, day_first], DAY)[0] == date(1999, 2, 1)
    assert converted([either, month_first], DAY)[0] == date(1999, 1, 2)
    with pytest.raises(Ambiguous):
        converted([either], DAY)
    with pytest.raises(Ambiguous, match="both orders"):
        converted([day_first, month_first], DAY)
    with pytest.raises(Ambiguous, match="both orders"):
        converted([either, month_first], DAY, day_first=True)


@pytest.mark.parametrize("odd", [None, "N/A", "00/00/00", "24/45/01"])
@pytest.mark.parametrize("text", ["24/01/15", "24.01.15 09:30", "24-1-15", "01/01/24"])
def test_the_place_of_a_short_year_is_never_guessed(text, odd):
    with pytest.raises(Ambiguous, match="start or end with the year"):
        converted([odd, text], STAMP)


def test_a_date_that_cannot_start_with_its_year_settles_the_others():
    assert converted(["24/01/15", "3/02/15"], DAY) == [date(2015, 1, 24), date(2015, 2, 3)]


def test_a_nested_value_is_converted_whole_or_not_at_all():
    wide = pa.struct({"a": pa.float64(), "b": pa.list_(pa.int64())})
    narrow = pa.struct({"a": pa.float32()})
    assert converted([{"a": 1.5}, None], wide, narrow) == [{"a": 1.5, "b": None}, None]
    with pytest.raises(Misfits) as misfits:
        converted([{"a": 1.5}, {"a": 1.5, "b": [1]}, {"a": 123456789.123}], narrow, wide)
    assert list(misfits.value.reasons) == [1, 2]


SPAN, CLOCK = pa.duration("us"), pa.time64("us")


@pytest.mark.parametrize(
    ("text", "kind", "format", "span", "value"),
    [
        ("02.03:04", SPAN, r"dd\.hh\:mm", True, timedelta(2, hours=3, minutes=4)),
        ("3h 04m 5.25", CLOCK, "h'h 'mm'm 's.FFF", True, time(3, 4, 5, 250_000)),
        ("-1.02:00:00.5000000", SPAN, "c", True, -timedelta(1, hours=2, seconds=0.5)),
        ("1:2:00:00", SPAN, "g", True, timedelta(1, hours=2)),
        ("0:09:30:00.0000000", CLOCK, "G", True, time(9, 30)),
        ("9.30 PM", CLOCK, "h.mm tt", False, time(21, 30)),
        ("093001", "time", "HHmmss", False, "09:30:01.0000000"),
    ],
)
def test_times_and_spans_go_both_ways_in_a_format(text, kind, format, span, value):
    assert converted([text, None], kind, format=format, span=span) == [value, None]
    assert converted([value, None], TEXT, kind, format=format, span=span) == [text, None]


@pytest.mark.parametrize(
    ("value", "source", "target", "reason"),
    [
        ("0930", TEXT, SPAN, "isn't a time span in the format 'hh:mm'"),
        ("09:75", TEXT, SPAN, "has 75 where a number below 60 must stand"),
        (timedelta(1), SPAN, TEXT, "is a day or more, and the format 'hh:mm' has no days"),
        (-timedelta(hours=1), SPAN, TEXT, "is negative, and the format 'hh:mm' has no sign"),
    ],
)
def test_a_span_that_its_format_cannot_hold_is_refused(value, source, target, reason):
    with pytest.raises(Misfits) as misfits:
        converted([value], target, source, format="hh:mm", span=True)
    assert misfits.value.reasons == {0: reason}
