# This fixture has a std::string_view, which older clangs hide by default.

$(BUILD)/tidy/tests/unit/fixtures/values.cpp.done: TIDY_FLAGS += -std=c++17
