"""The functions of the expression language: what each takes, and what it gives."""

from collections.abc import Iterator
from typing import NamedTuple

# Besides types, a parameter may be `T` (all of those meet in one type), one of KNOWN_EARLY, or a
# lambda, written as its variables. `first` is the first argument's type and `item` its items'.
# Where the result is `*`, a rule in `calls` or the binder works it out.
_TABLE = {
    "Aggregate": """
        approxDistinctCount: any, double? -> long
        avg mean sum sumDistinct: number -> *
        avgIf meanIf sumIf sumDistinctIf: boolean, number -> *
        collect collectUnique: any -> first[]
        count countAll: any?... -> long
        countDistinct countAllDistinct: any... -> long
        countIf: boolean, any? -> long
        covariancePopulation covarianceSample: double, double -> double
        covariancePopulationIf covarianceSampleIf: boolean, double, double -> double
        first last: any, flag? -> first
        isDistinct: any... -> boolean
        kurtosis skewness stddev stddevPopulation stddevSample: double -> double
        kurtosisIf skewnessIf stddevIf: boolean, double -> double
        stddevPopulationIf stddevSampleIf: boolean, double -> double
        max min: any -> first
        maxIf minIf: boolean, any -> *
        topN: any, number, size -> first[]
        variance variancePopulation varianceSample: double -> double
        varianceIf variancePopulationIf varianceSampleIf: boolean, double -> double
    """,
    "Window": """
        cumeDist: -> double
        denseRank rank rowNumber: -> integer
        lag lead: T, long?, T? -> T
        nTile: long? -> integer
    """,
    "Array": """
        array: T?... -> T[]
        at: any, any -> *
        contains: array, #item -> boolean
        distinct: array -> first
        except intersect union: array, array -> *
        filter: array, #item -> first
        find: array, #item -> item
        flatten: any... -> *
        in: array, any -> boolean
        map: array, #item -> *
        mapIf: array, #item #index, #item #index -> *
        mapIndex: array, #item #index -> *
        mapLoop: integer, #index -> *
        reduce: array, any, #acc #item, #result -> *
        size: any -> integer
        slice: array, long, long? -> first
        sort: array, #item1 #item2 -> first
        unfold: any -> *
        isBitSet: long[], long -> boolean
        setBitSet: long[], long[] -> long[]
        toBitSet: long[] -> long[]
    """,
    "Map": """
        associate: any?... -> *
        keyValues: array, array -> *
        mapAssociation reassociate: map, #key #value -> *
    """,
    "Cached lookup": """
        lookup mlookup: any... -> *
        output outputs: -> *
    """,
    "Conversion": """
        toBinary: any -> binary
        toBoolean: any -> boolean
        toByte: any, format?, locale? -> byte
        toShort: any, format?, locale? -> short
        toInteger: any, format?, locale? -> integer
        toLong: any, format?, locale? -> long
        toFloat: any, format?, locale? -> float
        toDouble: any, format?, locale? -> double
        toDecimal: any, size?, size?, format?, locale? -> *
        toString: any, format?, locale? -> string
        toDate: any, format?, locale? -> date
        toTimestamp: any, format?, zone?, locale? -> timestamp
        isBoolean: any -> boolean
        isByte isShort isInteger isLong isFloat isDouble: any, format?, locale? -> boolean
        isDecimal isDate: any, format?, locale? -> boolean
        isTimestamp: any, format?, zone?, locale? -> boolean
        ascii: string -> integer
        char: long -> string
        decode: binary, charset? -> string
        encode: string, charset? -> binary
        escape unescape: string, style -> string
        fromBase64 toBase64: string, charset? -> string
        hex: binary -> string
        unhex: string -> binary
    """,
    "Date and time": """
        addDays subDays: datetime, integer -> first
        addMonths subMonths: datetime, integer, zone? -> first
        currentDate: zone? -> date
        currentTimestamp: -> timestamp
        currentUTC: zone? -> timestamp
        dayOfMonth dayOfWeek dayOfYear month weekOfYear year: datetime -> integer
        hour millisecond minute second: timestamp, zone? -> integer
        days hours milliseconds minutes seconds weeks: long -> long
        fromUTC toUTC: timestamp, zone? -> timestamp
        lastDayOfMonth: datetime -> date
        monthsBetween: timestamp, timestamp, boolean?, zone? -> double
    """,
    "Logic": """
        and or: boolean, boolean... -> boolean
        between: any, any, any -> boolean
        case iif: any, any... -> *
        coalesce greatest iifNull least: T... -> T
        compare: any, any -> integer
        equals greater greaterOrEqual lesser lesserOrEqual notEquals: any, any -> boolean
        equalsIgnoreCase: string, string -> boolean
        false true: -> boolean
        isNull notNull: any -> boolean
        not: boolean -> boolean
        null: -> *
        xor: boolean, boolean -> boolean
    """,
    "Number": """
        abs negate: number -> first
        acos asin atan cbrt cos cosh degrees log10 radians sin sinh sqrt tan tanh: double -> double
        add minus: any, any -> *
        atan2 power: double, double -> double
        bitwiseAnd bitwiseOr bitwiseXor: any, any -> *
        ceil floor: number -> *
        divide mod multiply pMod: number, number -> *
        factorial: long -> long
        isNan: double -> boolean
        log: double, double? -> double
        random: long? -> double
        round: number, places?, size? -> *
    """,
    "Text": """
        concat: string... -> string
        concatWS: string, any... -> string
        dropLeft dropRight left right: string, integer -> string
        endsWith like startsWith: string, string -> boolean
        initCap lower normalize reverse soundex upper: string -> string
        instr levenshtein: string, string -> integer
        jaroWinkler: string, string -> double
        length: string -> integer
        locate: string, string, integer? -> integer
        lpad rpad: string, integer, string -> string
        ltrim rtrim trim: string, string? -> string
        regexExtract: string, regex, size? -> string
        regexMatch rlike: string, regex -> boolean
        regexReplace: string, regex, replacement -> string
        regexSplit: string, regex -> string[]
        replace: string, string, string? -> string
        split: string, string -> string[]
        substring: string, integer, integer? -> string
        substringIndex: string, string, integer -> string
        translate: string, string, string -> string
        uuid: -> string
    """,
    "Hash": """
        crc32: any... -> long
        md5 sha1: any... -> string
        sha2: size, any... -> string
    """,
    "Column": """
        byItem: any, name -> *
        byName byOrigin byPath: name, name? -> *
        byNames byOrigins: names, name? -> *
        byPosition: size -> *
        columnNames: name?, flag? -> string[]
        columns originColumns: name? -> *
        expr: name -> *
        hasColumn hasPath: name, name? -> boolean
        typeMatch: string, string -> boolean
    """,
    "Row": """
        assertErrorMessages: -> *
        hasError: name? -> boolean
        isDelete isError isIgnore isInsert isMatch isUpdate isUpsert: size? -> boolean
        nextSequence: -> long
        partitionId: -> integer
    """,
}

OPERATORS = {
    "+": "add",
    "-": "minus",
    "*": "multiply",
    "/": "divide",
    "%": "mod",
    "==": "equals",
    "!=": "notEquals",
    "===": "same",
    "<=>": "equalsIgnoreCase",
    "<": "lesser",
    "<=": "lesserOrEqual",
    ">": "greater",
    ">=": "greaterOrEqual",
    "&&": "and",
    "||": "or",
    "&": "bitwiseAnd",
    "|": "bitwiseOr",
    "^": "bitwiseXor",
}
KNOWN_EARLY = {
    **dict.fromkeys(("format", "locale", "charset", "style", "name"), "string"),
    "names": "string[]",
    "flag": "boolean",
    "size": "integer",
}
"""Parameters whose values must be known before any row is read, and their types."""
BEST_KNOWN_EARLY = dict.fromkeys(("regex", "replacement", "zone"), "string") | {"places": "integer"}
"""Parameters that may come from a row, but are worked out beforehand where they don't."""


class Signature(NamedTuple):
    name: str
    group: str
    parameters: tuple[str, ...]
    result: str

    @property
    def is_variadic(self) -> bool:
        return any(parameter.endswith("...") for parameter in self.parameters)

    @property
    def fewest(self) -> int:
        return sum("?" not in parameter for parameter in self.parameters)

    def kind(self, index: int) -> str:
        """Of the parameter that takes the argument at `index`."""
        if index >= len(self.parameters) and not self.is_variadic:
            return "any"
        return self.parameters[min(index, len(self.parameters) - 1)].rstrip("?.")

    def __str__(self) -> str:
        return f"{self.name}({', '.join(self.parameters)})"


def _signatures() -> Iterator[Signature]:
    for group, lines in _TABLE.items():
        for line in lines.strip().splitlines():
            names, _, rest = line.partition(":")
            listed, _, result = rest.partition("-> ")
            parameters = tuple(filter(None, map(str.strip, listed.split(","))))
            yield from (Signature(name, group, parameters, result) for name in names.split())


FUNCTIONS = {signature.name.lower(): signature for signature in _signatures()}
