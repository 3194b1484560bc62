"""What every stage needs: errors, built-ins, files, threads and progress."""
