/* The members of each kind of record, written into an open JSON object. docs/log-format.md is their reference. */
#ifndef LOG_RECORDS_ENCODE_H
#define LOG_RECORDS_ENCODE_H

#include "log/common/json_writer.h"
#include "log/records/flight.h"
#include "log/records/records.h"

void encode_launch(json_writer *json, const struct launch_record *launch);
void encode_finding(json_writer *json, const struct diagnostic *diagnostic);
void encode_cupti(json_writer *json, const struct cupti_record *record);
void encode_traffic(json_writer *json, const struct traffic_record *record);
void encode_flight(json_writer *json, const struct flight_entry *entry);
/* The launches by verdict; and those with the findings counted too. */
void encode_outcomes(json_writer *json, const struct totals *totals);
void encode_totals(json_writer *json, const struct totals *totals);

#endif
