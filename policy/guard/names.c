#include "policy/guard/names.h"

#include <ctype.h>

void names_resolve(const struct lexeme *lexeme, char name[NAME_BYTES + 1])
{
    bool quoted = lexeme->kind == LEXEME_QUOTED;
    const char *at = lexeme_name(lexeme).data;
    const char *end = at + lexeme_name(lexeme).size;
    size_t size = 0;

    for (; at < end && size < NAME_BYTES; at += 1 + (*at == '"'))
        name[size++] = (char)(!quoted && *at >= 'A' && *at <= 'Z' ? *at + ('a' - 'A') : *at);
    /* A name is cut between characters. */
    for (; at < end && (*at & 0xc0) == 0x80 && size > 0; at--)
        size--;
    name[size] = '\0';
}

bool names_have(const char *list, const char *name)
{
    size_t size = strlen(name);

    if (size == 0 || memchr(name, ' ', size))
        return false;
    for (const char *at = strstr(list, name); at; at = strstr(at + size, name))
        if ((at == list || at[-1] == ' ') && (at[size] == ' ' || at[size] == '\0'))
            return true;
    return false;
}

bool names_are_system(const char *schema)
{
    return !*schema || strcmp(schema, "pg_catalog") == 0;
}

unsigned names_function_flags(const char *name, int arguments)
{
    if (names_have("now transaction_timestamp", name) ||
        (arguments != 2 && strcmp(name, "age") == 0))
        return STATEMENT_READS_CLOCK;
    if (names_have("current_setting pg_show_all_settings pg_stat_get_activity", name))
        return STATEMENT_READS_SETTINGS;
    return strcmp(name, "pg_prepared_statement") == 0 ? STATEMENT_READS_PREPARED : 0;
}

unsigned names_relation_flags(const char *name)
{
    if (names_have("pg_settings pg_stat_activity", name))
        return STATEMENT_READS_SETTINGS;
    return strcmp(name, "pg_prepared_statements") == 0 ? STATEMENT_READS_PREPARED : 0;
}

/* The word counts anywhere, since it may stand beside a time and a zone, in an array or a range. */
bool names_tell_time(struct slice literal)
{
    size_t start = 0;

    for (size_t i = 0; i <= literal.size; i++) {
        if (i < literal.size && isalpha((unsigned char)literal.data[i]))
            continue;
        if (i - start >= strlen("now") &&
            name_among((struct slice){literal.data + start, i - start},
                       "now today tomorrow yesterday"))
            return true;
        start = i + 1;
    }
    return false;
}

const char names_catalogs[] =
    "pg_aggregate pg_am pg_amop pg_amproc pg_attrdef pg_attribute pg_auth_members "
    "pg_available_extensions pg_cast pg_class pg_collation pg_constraint pg_conversion "
    "pg_database pg_default_acl pg_depend pg_description pg_enum pg_event_trigger pg_extension "
    "pg_foreign_data_wrapper pg_foreign_server pg_foreign_table pg_index pg_indexes pg_inherits "
    "pg_language pg_matviews pg_namespace pg_opclass pg_operator pg_opfamily pg_partitioned_table "
    "pg_policies pg_policy pg_proc pg_publication pg_publication_namespace pg_publication_rel "
    "pg_range pg_rewrite pg_roles pg_rules pg_sequence pg_settings pg_shdepend pg_shdescription "
    "pg_statistic_ext pg_tables pg_tablespace pg_timezone_abbrevs pg_timezone_names pg_trigger "
    "pg_ts_config pg_ts_dict pg_ts_parser pg_ts_template pg_type pg_user pg_views";

const char names_information_views[] =
    "check_constraints columns constraint_column_usage domains key_column_usage "
    "referential_constraints schemata sequences table_constraints tables views";

const char names_catalog_columns[] =
    "abbrev adbin admin_option adnum adrelid aggcombinefn aggdeserialfn aggfinalextra aggfinalfn "
    "aggfinalmodify aggfnoid agginitval aggkind aggmfinalextra aggmfinalfn aggmfinalmodify "
    "aggminitval aggminvtransfn aggmtransfn aggmtransspace aggmtranstype aggnumdirectargs "
    "aggserialfn aggsortop aggtransfn aggtransspace aggtranstype amhandler amname amopfamily "
    "amoplefttype amopmethod amopopr amoppurpose amoprighttype amopsortfamily amopstrategy amproc "
    "amprocfamily amproclefttype amprocnum amprocrighttype amtype attacl attalign attbyval "
    "attcacheoff attcollation attcompression attfdwoptions attgenerated atthasdef atthasmissing "
    "attidentity attinhcount attisdropped attislocal attlen attmissingval attname attndims "
    "attnotnull attnum attoptions attrelid attstattarget attstorage atttypid atttypmod boot_val "
    "castcontext castfunc castmethod castsource casttarget catalog_name category cfgname "
    "cfgnamespace cfgowner cfgparser character_maximum_length character_octet_length "
    "character_set_catalog character_set_name character_set_schema check_clause check_option "
    "classid classoid cmd collation_catalog collation_name collation_schema collcollate collctype "
    "collencoding colliculocale collicurules collisdeterministic colllocale collname "
    "collnamespace collowner collprovider collversion column_default column_name comment "
    "commit_action conbin condefault condeferrable condeferred conenforced conexclop "
    "confdelsetcols confdeltype conffeqop confkey confmatchtype conforencoding confrelid "
    "confupdtype conindid coninhcount conislocal conkey conname connamespace connoinherit "
    "conowner conparentid conperiod conpfeqop conppeqop conproc conrelid constraint_catalog "
    "constraint_name constraint_schema constraint_type context contoencoding contype contypid "
    "convalidated cycle_option data_type datacl datallowconn datcollate datcollversion "
    "datconnlimit datctype datdba datetime_precision datfrozenxid dathasloginevt daticulocale "
    "daticurules datistemplate datlocale datlocprovider datminmxid datname dattablespace dbid "
    "defaclacl defaclnamespace defaclobjtype defaclrole default_character_set_catalog "
    "default_character_set_name default_character_set_schema default_version definition "
    "delete_rule deptype description dictinitoption dictname dictnamespace dictowner dicttemplate "
    "domain_catalog domain_default domain_name domain_schema dtd_identifier encoding enforced "
    "enumlabel enumsortorder enumtypid enumvals ev_action ev_class ev_enabled ev_qual ev_type "
    "evtenabled evtevent evtfoid evtname evtowner evttags extcondition extconfig extname "
    "extnamespace extowner extra_desc extrelocatable extversion fdwacl fdwhandler fdwname "
    "fdwoptions fdwowner fdwvalidator ftoptions ftrelid ftserver generation_expression grantor "
    "hasindexes hasrules hastriggers identity_cycle identity_generation identity_increment "
    "identity_maximum identity_minimum identity_start increment indcheckxmin indclass "
    "indcollation indexdef indexname indexprs indexrelid indimmediate indisclustered "
    "indisexclusion indislive indisprimary indisready indisreplident indisunique indisvalid "
    "indkey indnatts indnkeyatts indnullsnotdistinct indoption indpred indrelid inhdetachpending "
    "inherit_option inhparent inhrelid inhseqno initially_deferred installed_version "
    "interval_precision interval_type is_deferrable is_dst is_generated is_identity "
    "is_insertable_into is_instead is_nullable is_self_referencing is_trigger_deletable "
    "is_trigger_insertable_into is_trigger_updatable is_typed is_updatable ispopulated lanacl "
    "laninline lanispl lanname lanowner lanplcallfoid lanpltrusted lanvalidator match_option "
    "matviewname matviewowner max_val maximum_cardinality maximum_value member min_val "
    "minimum_value n name nspacl nspname nspowner nulls_distinct numeric_precision "
    "numeric_precision_radix numeric_scale objid objoid objsubid oid opcdefault opcfamily "
    "opcintype opckeytype opcmethod opcname opcnamespace opcowner opfmethod opfname opfnamespace "
    "opfowner oprcanhash oprcanmerge oprcode oprcom oprjoin oprkind oprleft oprname oprnamespace "
    "oprnegate oprowner oprrest oprresult oprright ordinal_position partattrs partclass "
    "partcollation partdefid partexprs partnatts partrelid partstrat passwd pending_restart "
    "permissive pnnspid pnpubid polcmd policyname polname polpermissive polqual polrelid polroles "
    "polwithcheck position_in_unique_constraint prattrs proacl proallargtypes proargdefaults "
    "proargmodes proargnames proargtypes probin proconfig procost proisstrict prokind prolang "
    "proleakproof proname pronamespace pronargdefaults pronargs proowner proparallel proretset "
    "prorettype prorows prosecdef prosqlbody prosrc prosupport protrftypes provariadic "
    "provolatile prpubid prqual prrelid prsend prsheadline prslextype prsname prsnamespace "
    "prsstart prstoken puballtables pubdelete pubgencols pubinsert pubname pubowner pubtruncate "
    "pubupdate pubviaroot qual refclassid reference_generation refobjid refobjsubid relacl "
    "relallfrozen relallvisible relam relchecks relfilenode relforcerowsecurity relfrozenxid "
    "relhasindex relhasrules relhassubclass relhastriggers relispartition relispopulated "
    "relisshared relkind relminmxid relname relnamespace relnatts reloftype reloptions relowner "
    "relpages relpartbound relpersistence relreplident relrewrite relrowsecurity reltablespace "
    "reltoastrelid reltuples reltype reset_val rngcanonical rngcollation rngmultitypid rngsubdiff "
    "rngsubopc rngsubtype rngtypid rolbypassrls rolcanlogin rolconfig rolconnlimit rolcreatedb "
    "rolcreaterole roleid roles rolinherit rolname rolpassword rolreplication rolsuper "
    "rolvaliduntil rowsecurity rulename schema_name schema_owner schemaname scope_catalog "
    "scope_name scope_schema self_referencing_column_name seqcache seqcycle seqincrement seqmax "
    "seqmin seqrelid seqstart seqtypid sequence_catalog sequence_name sequence_schema set_option "
    "setting short_desc source sourcefile sourceline spcacl spcname spcoptions spcowner sql_path "
    "srvacl srvfdw srvname srvoptions srvowner srvtype srvversion start_value stxexprs stxkeys "
    "stxkind stxname stxnamespace stxowner stxrelid stxstattarget table_catalog table_name "
    "table_schema table_type tablename tableoid tableowner tablespace tgargs tgattr tgconstraint "
    "tgconstrindid tgconstrrelid tgdeferrable tgenabled tgfoid tginitdeferred tgisinternal tgname "
    "tgnargs tgnewtable tgoldtable tgparentid tgqual tgrelid tgtype tmplinit tmpllexize tmplname "
    "tmplnamespace typacl typalign typanalyze typarray typbasetype typbyval typcategory "
    "typcollation typdefault typdefaultbin typdelim typelem typinput typisdefined typispreferred "
    "typlen typmodin typmodout typname typnamespace typndims typnotnull typoutput typowner "
    "typreceive typrelid typsend typstorage typsubscript typtype typtypmod udt_catalog udt_name "
    "udt_schema unique_constraint_catalog unique_constraint_name unique_constraint_schema unit "
    "update_rule usebypassrls useconfig usecreatedb usename user_defined_type_catalog "
    "user_defined_type_name user_defined_type_schema userepl usesuper usesysid utc_offset "
    "valuntil vartype view_definition viewname viewowner with_check word x";

const char names_harmless_functions[] =
    "abs acldefault aclexplode array_agg array_append array_cat array_length array_lower "
    "array_position array_remove array_to_string array_upper bool_and bool_or btrim cardinality "
    "char_length col_description concat concat_ws count current_database current_schema "
    "current_schemas current_setting current_user format format_type generate_series "
    "generate_subscripts getdatabaseencoding has_any_column_privilege has_column_privilege "
    "has_database_privilege has_function_privilege has_schema_privilege has_sequence_privilege "
    "has_table_privilege inet_server_addr inet_server_port json_agg json_build_array "
    "json_build_object json_object_agg jsonb_agg jsonb_build_object left length like_escape lower "
    "ltrim max min now obj_description oidvectortypes pg_backend_pid pg_client_encoding "
    "pg_available_extensions "
    "pg_collation_is_visible pg_encoding_to_char pg_function_is_visible pg_get_constraintdef "
    "pg_get_expr pg_get_function_arguments pg_get_function_identity_arguments "
    "pg_get_function_result pg_get_function_sqlbody pg_get_functiondef pg_get_indexdef "
    "pg_get_keywords pg_get_partition_constraintdef pg_get_partkeydef pg_get_ruledef "
    "pg_get_serial_sequence pg_get_statisticsobjdef pg_get_statisticsobjdef_columns "
    "pg_get_triggerdef pg_get_userbyid pg_get_viewdef pg_has_role pg_indexam_has_property "
    "pg_is_in_recovery pg_is_other_temp_schema pg_my_temp_schema pg_opclass_is_visible "
    "pg_operator_is_visible pg_options_to_table pg_partition_ancestors pg_postmaster_start_time "
    "pg_relation_is_publishable pg_show_all_settings pg_table_is_visible pg_tablespace_location "
    "pg_type_is_visible pg_typeof position quote_ident quote_literal rank regexp_replace replace "
    "right row_number rtrim set_config shobj_description split_part starts_with string_agg "
    "string_to_array strpos substr substring sum to_regclass to_regnamespace to_regproc "
    "to_regtype unnest upper version";

const char names_system_types[] =
    "bit bool bpchar bytea char date float4 float8 int2 int2vector int4 int8 interval json jsonb "
    "name numeric oid oidvector regclass regcollation regconfig regnamespace regoper regoperator "
    "regproc regprocedure regrole regtype text time timestamp timestamptz timetz uuid varchar";

const char names_system_operators[] =
    "= <> < <= > >= + - * / % || & | << >> ~ ~* !~ !~* ~~ ~~* !~~ !~~* @> <@ && -> ->>";

const char names_shown[] =
    "all application_name client_encoding client_min_messages clients datestyle "
    "default_transaction_deferrable default_transaction_isolation default_transaction_read_only "
    "extra_float_digits idle_in_transaction_session_timeout in_hot_standby integer_datetimes "
    "intervalstyle is_superuser lock_timeout max_identifier_length pools role search_path "
    "server_encoding server_version server_version_num session_authorization sources "
    "standard_conforming_strings statement_timeout stats timezone transaction_deferrable "
    "transaction_isolation transaction_read_only";
