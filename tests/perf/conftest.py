from boldbench.benchmark.training.allocator import allow_tuning

allow_tuning()  # as the `bench` command does. Peers in this process get the same allocator.


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.getreports("passed"):
        if ratio := dict(report.user_properties).get("ratio"):
            terminalreporter.write_line(f"{report.head_line:45} {ratio}")
