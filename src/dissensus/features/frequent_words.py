"""Frequent words of languages that are written in Latin letters, in lower case."""

_WORDS = {
    "English": """
        a about actually after again ah aint all also always am an and another any anyone anything
        are around as ask at away back bad be because been before being believe ben best better big
        both but by call can cannot cant care come could day did didn die do does doesn doing don
        done dont down each em enough er even ever every everyone everything feel few find first for
        from get getting give go going good got great guy ha had haha happy has hat hate have he
        hello help her here hey hi him his hope how i id if im in into is isn it its ive just keep
        know last least let life like little lol long look lot love made make man many may maybe me
        mean men met more most much must my name need never new next nice no not nothing now of off
        oh ok okay old on once one only or other our out over own people please pretty pro probably
        pure put r real really right sad said same say see seems she should sin since so some
        someone something son sorry start still stop such sure take talk tell ten than thank thanks
        that thats the their them then there these they thing things think this those though thought
        through time to today too true try two u um up ur us use used very want was way we well went
        were what whats when where which while who why will with without won work world would wrong
        ya yeah year years yes yet yo you your youre
    """,
    "Czech": """
        aby ale ani asi bude by byl byla bylo co do ho jak jako je jeho jen ještě již jsem jsme jsou
        jste kde když která které který mi mně má mám na nebo není než nic pak po podle pro proto
        protože proč před při se si tak taky také tam ten to toho tom tu už ve velmi však za ze že
    """,
    "Danish, Norwegian and Swedish": """
        af allt alt att av bara bare blir bliver de deg dem den der det dig du där efter eller en er
        ett fra från för han har hun hva hvad hvis hvor här ikke inte jag jeg kan kommer med meg
        meget men mig mycket mye noe noget nu när något når och också og også om på seg sig ska skal
        som så til till ut vad var vara vi vil vill være är
    """,
    "Dutch": """
        aan al alle alleen alles als altijd ben bij daar dan dat de deze die dit doen doet dus echt
        een eens en er gaan gaat geen gewoon goed haar heb hebben hebt heeft heel het hier hij hoe
        hoor hun iets ik in is ja je jij jullie kan komt kunnen maar meer mensen met mij mijn moet
        moeten naar nee niet niks nog nooit nou nu om omdat ons ook op te toch uit van veel voor
        waar waarom was wat we weer weet wel wij wil worden wordt zal ze zelf zich zijn zo zou
    """,
    "Finnish": """
        aina ehkä ei eikä en ettei että hyvin hyvä hän ihan ja jo joka jos kaikki kanssa koska kuin
        kun kyllä miksi minä miten mitä mutta myös ne niin nyt ole olen oli olisi olla on ovat
        paljon se sen siitä sinä sitten sitä tai tämä vaan vain vielä voi
    """,
    "French": """
        a ai alors après au aussi aux avait avec avoir bien bon bonjour ce cela ces cest cette chez
        comme comment dans de depuis des dire dit donc du déjà elle en encore es est et faire fais
        fait faut gens il ils jamais je juste la le les leur lui ma mais me merci mes moi moins mon
        même ne non nous on ont ou oui où par parce pas peu peut plus pour pourquoi qu quand que qui
        quoi rien sa sais sans se ses si son sont suis sur toi ton toujours tous tout trop très tu
        un une va veux votre vous vraiment à ça été être
    """,
    "German": """
        aber alle alles als also am an auch auf aus bei besser bin bis bitte da danke dann das dass
        dem den denn der des dich die diese dieser dir doch du durch ein eine einem einen einer
        einfach er es etwas für ganz gar geht genau gibt gut gute guten hab habe haben halt hast hat
        heute hier ich ihr im immer in ist ja jetzt kann kein keine können leute machen macht mal
        man mehr mein meine mich mir mit morgen muss nach nein nicht nichts noch nur ob oder ohne
        schon sehr sein sich sie sind so um und uns viel vielen vom von vor war warum was weil wenn
        wer werden wie wieder wir wird wohl würde zu zum zur über
    """,
    "Indonesian and Malay": """
        ada adalah aja akan aku anda apa atau bagi banyak bisa boleh bukan dalam dan dari dengan di
        dia gak harus ini itu jadi juga kalau kami kamu karena ke kita lagi lebih mau mereka nggak
        oleh orang pada saja sama sangat saya semua seperti sudah tak tapi tidak untuk ya yang yg
    """,
    "Italian": """
        a abbiamo ai al alla allora altri anche ancora bene che chi ci ciao cioè come con cosa così
        da dal dei del della delle detto di dire dopo dove due e era essere fa fare fatto già gli
        grazie ha hai hanno ho il in io la le lei lo loro lui ma mai me meglio mi mia mio molto ne
        nel nella niente noi non ogni ora per perché però più poi prima proprio pure può quando
        quanto quella quelli quello questa questo qui quindi se sei sempre senza si sia siamo solo
        sono sta stato su sua sul suo sì ti troppo tu tutti tutto un una uno vero è
    """,
    "Polish": """
        ale bardzo bo by być był była było będzie chyba ci co czy dla do gdy go ich jak jego jest
        jestem jeszcze już kiedy które który ma mam mi mnie może na nawet nic nie od po przez się są
        tak tam tego ten teraz też to tu tylko tym więc wszystko za ze że żeby
    """,
    "Portuguese": """
        a acho agora ai ainda ao aqui as assim até aí bem boa bom cara coisa com como da das de dele
        depois deve dia do dos e ela ele eles em então era essa esse esta estou está eu fala faz
        fazer foi gente hoje há isso já lá mais mas me melhor mesmo meu minha muito na nada nao nem
        no nos nunca não o obrigado onde os ou para pela pelo pessoas pode por porque pq pra qual
        quando que quem quer se sei sem sempre ser seu sim sou sua são só ta também te tem tenho ter
        todo todos tu tudo tá um uma vai vamos vc ver você vou é
    """,
    "Romanian": """
        aceasta acest acum ai am ar are asta au ca care ce cel cu când că dacă dar de din doar după
        el este eu fi foarte fost la le lui mai mult mă nici nu pe pentru prin sau se sunt să tot un
        va în şi și
    """,
    "Spanish": """
        a ahora ahí al algo aquí asi así bien buen buena buenas bueno buenos como con cosas creo
        cuando cómo de del desde dice donde día días el ella ellos en entonces era eres es esa ese
        eso esta estaba estar este esto estoy está están fue gente gracias ha hace hacer han hasta
        hay hola hoy la las le les lo los mas me mejor menos mi mismo mucho muy más nada ni no nos
        nunca o otra otro para pero por porque puede pues que quien quiero qué se sea ser si siempre
        sin sobre solo son soy su sus sí también tan te tengo tiene tienen todo todos tu un una uno
        usted va ver verdad vez vos y ya yo
    """,
    "Turkish": """
        ama artık bana ben beni benim bile bir biz bu bunu böyle da daha de değil diye en evet gibi
        hem her hiç ile iyi için kadar ki mi mı nasıl ne neden olan olarak sadece sana sen sonra var
        ve veya ya yani yok zaman çok çünkü şey şimdi şu
    """,
}

FREQUENT_WORDS = {language: tuple(words.split()) for language, words in _WORDS.items()}
