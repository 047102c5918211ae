/* Builds the trees of json_tree.h from the events of nlohmann/json's parser, whose own tree allocates for each value.
 */
extern "C" {
#include "log/read/json_tree.h"
}

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

constexpr size_t MOST_LINE_VALUES = 1 << 18, MOST_VALUES = MOST_LINE_VALUES + JSON_MOST_FURTHER_BYTES;

/* The arrays have their largest size from the start: pages that no line reaches cost nothing. */
struct json_parser {
    const char *last_key;
    size_t value_count, value_limit, text_bytes, depth;
    json *open[JSON_MOST_DEPTH];
    json values[MOST_VALUES];
    char texts[size_t{JSON_MOST_LINE_BYTES} + JSON_MOST_FURTHER_BYTES + 2 * MOST_VALUES];

    const char *keep(const std::string &text)
    {
        if (text.size() >= sizeof texts - text_bytes)
            return nullptr;
        void *kept = memcpy(texts + text_bytes, text.c_str(), text.size() + 1);
        text_bytes += text.size() + 1;
        return static_cast<const char *>(kept);
    }

    bool add(json_kind kind, const char *text = "")
    {
        if (value_count == value_limit || !text)
            return false;
        values[value_count++] = {last_key, {.text = text}, 1, kind};
        return true;
    }

    bool enter(json_kind kind)
    {
        if (depth == JSON_MOST_DEPTH)
            return false;
        open[depth++] = values + value_count;
        return add(kind);
    }

    bool leave()
    {
        json *container = open[--depth];
        container->span = static_cast<uint32_t>(values + value_count - container);
        return true;
    }

    bool number_unsigned(uint64_t count)
    {
        if (!add(JSON_COUNT))
            return false;
        values[value_count - 1].count = count;
        return true;
    }

    /* The parser calls number_unsigned and these by name. False stops it. */
    /* clang-format off */
    bool null() { return add(JSON_NULL); }
    bool boolean(bool flag) { return add(flag ? JSON_TRUE : JSON_FALSE); }
    bool number_integer(int64_t negative) { return add(JSON_OTHER_NUMBER, keep(std::to_string(negative))); }
    bool number_float(double, const std::string &spelling) { return add(JSON_OTHER_NUMBER, keep(spelling)); }
    bool string(const std::string &text) { return add(JSON_TEXT, keep(text)); }
    bool key(const std::string &text) { return (last_key = keep(text)) != nullptr; }
    bool start_object(size_t) { return enter(JSON_OBJECT); }
    bool start_array(size_t) { return enter(JSON_ARRAY); }
    bool end_object() { return leave(); }
    bool end_array() { return leave(); }
    static bool binary(nlohmann::json::binary_t &) { return false; }
    static bool parse_error(size_t, const std::string &, const std::exception &) { return false; }
    /* clang-format on */
};

json_parser *json_parser_create(void)
{
    return static_cast<json_parser *>(calloc(1, sizeof(json_parser)));
}

void json_parser_forget(json_parser *parser)
{
    parser->value_count = parser->text_bytes = 0;
}

const json *json_parse_line(json_parser *parser, const char *line, size_t length)
{
    if (!length || line[0] != '{' || line[length - 1] != '}')
        return nullptr;
    size_t first = parser->value_count;
    parser->value_limit = std::min(first + MOST_LINE_VALUES, MOST_VALUES);
    parser->depth = 0;
    return nlohmann::json::sax_parse(line, line + length, parser) ? &parser->values[first] : nullptr;
}
