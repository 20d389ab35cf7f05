def pytest_addoption(parser):
    parser.addoption("--data", help="the folder of the suite's files; without it, seeded data")


def pytest_generate_tests(metafunc):
    import jobs

    if "name" in metafunc.fixturenames:
        metafunc.parametrize("name", jobs.SUITE if metafunc.config.option.data else jobs.SEEDED)
