"""A script that prints the cells of the workbook on its standard input, in limited memory.

calamine allocates the whole rectangle around a sheet's cells, so one stray cell can cost
gigabytes. It cannot be asked for that size first, and it aborts its process if memory is refused.

The arguments are the limit in bytes, and the name of the only sheet to read, or nothing. For each
sheet it prints JSON lines: its name and whether it was read, its filled rows, and an empty line.
"""

import json
import sys
from contextlib import suppress

import python_calamine as calamine


def print_sheets(wanted: str) -> None:
    """Print cells as CSV has them, so that a sheet and its CSV give the same rows and ids."""
    book = calamine.CalamineWorkbook.from_filelike(sys.stdin.buffer)
    for about in book.sheets_metadata:
        if about.typ != calamine.SheetTypeEnum.WorkSheet:
            continue
        is_visible = about.visible == calamine.SheetVisibleEnum.Visible
        is_read = about.name == wanted if wanted else is_visible
        print(json.dumps([about.name, is_read]))
        sheet = book.get_sheet_by_name(about.name) if is_read else None
        for at, values in enumerate(sheet.iter_rows() if sheet and sheet.height else ()):
            if values.count("") < len(values):
                cells = [str(int(v) if type(v) is float and v.is_integer() else v) for v in values]
                if any(map(str.strip, cells)):
                    print(json.dumps([at, at + 1, cells]))
        print()


if __name__ == "__main__":
    with suppress(ImportError, ValueError):  # Not every system has these limits.
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]),) * 2)
    print_sheets(sys.argv[2])
