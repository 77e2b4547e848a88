"""The first card waits for every import of the web process."""

import subprocess
import sys


def test_the_review_page_imports_no_slow_library():
    script = "import sys, memeaudit.app, memeaudit.pages.review.desk; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"scipy", "pandas", "cv2", "pyarrow"}.intersection(imported)
