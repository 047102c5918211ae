/* The traffic of source lines, and for a bank conflict a picture of its lanes against the banks. */
#include "log/common/text.h"
#include "log/render/html/html.h"
#include "log/terminal/terminal.h"

enum { ROW_HEIGHT = 12, TOP = 24, LABEL_WIDTH = 70, MOST_PICTURES = 20 };

static void picture_banks(FILE *out, const struct memory_request *request)
{
    const double bank_width = (double)(PICTURE_INNER - LABEL_WIDTH) / SHARED_BANKS, left = PICTURE_MARGIN + LABEL_WIDTH;
    const unsigned words = request->size_bytes > BANK_BYTES ? request->size_bytes / BANK_BYTES : 1;
    const double bottom = TOP + REQUEST_LANES * ROW_HEIGHT;
    svg_begin(out, "banks", bottom + 4, "The bank that each lane touches");
    svg_text(out, "faint", PICTURE_MARGIN, TOP - 8, LABEL_WIDTH, "bank");
    for (unsigned bank = 0; bank < SHARED_BANKS; bank++) {
        svg_box(out, bank % 2 ? "plate" : "lens", left + bank * bank_width, TOP, bank_width, bottom - TOP);
        svg_text(out, "faint middle", left + (bank + 0.5) * bank_width, TOP - 8, bank_width, "%u", bank);
    }
    for (unsigned lane = 0; lane < REQUEST_LANES; lane++) {
        const double y = TOP + lane * ROW_HEIGHT;
        if (lane % 4 == 0)
            svg_text(out, "faint", PICTURE_MARGIN, y + ROW_HEIGHT - 2, LABEL_WIDTH, "lane %u", lane);
        for (unsigned word = 0; request->lanes >> lane & 1 && word < words && word < SHARED_BANKS; word++)
            svg_box(out, "bad",
                    left + (double)((request->addresses[lane] / BANK_BYTES + word) % SHARED_BANKS) * bank_width + 1,
                    y + 1, bank_width - 2, ROW_HEIGHT - 2);
    }
    fputs(BEGIN_CAPTION
          "The line's worst request. Lanes that need different words of one bank are served in turn." END_CAPTION,
          out);
}

void html_traffic(FILE *out, const struct history *history)
{
    size_t pictures = 0;
    if (history->traffic.count)
        fputs("<h2 id=\"traffic\">Traffic</h2>\n", out);
    for (size_t i = 0; i < history->traffic.count; i++) {
        const struct traffic_record *record = history->traffic.at[i];
        const struct traffic *traffic = &record->traffic;
        const bool has_excess = traffic_has_excess(traffic);
        fprintf(out, "<div class=\"panel %s\">", has_excess ? "warning" : "clean");
        put_between(out, "<p><code>", kernel_short_name(record->kernel ? record->kernel : "?").text, "</code></p>");
        put_between(out, "<div class=\"source\"><div class=\"file\">", traffic->file ? traffic->file : "PTX", "</div>");
        fprintf(out, "<table><tr class=\"blamed\"><th>%u</th>", traffic->line);
        put_between(out, "<td><code>", record->code ? record->code : "", "</code></td></tr>\n");
        PUT_BETWEEN(out, "<tr class=\"label blamed\"><th></th><td><b>", "</b></td></tr></table></div>\n",
                    put_traffic_cost, traffic);
        if (has_excess && traffic->worst.is_shared && traffic->worst.lanes && pictures++ < MOST_PICTURES)
            picture_banks(out, &traffic->worst);
        if (traffic_advice(traffic))
            html_prose(out, "<p class=\"help\"><b>help</b> ", traffic_advice(traffic), "</p>");
        fputs("</div>\n", out);
    }
}
